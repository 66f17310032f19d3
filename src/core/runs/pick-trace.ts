export { describeLocation as describePlace } from '../formats/pick-trace';
