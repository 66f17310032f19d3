export { describeLocation as describePlace, fallbackTraceId, pickTrace } from '../formats/pick-trace';
