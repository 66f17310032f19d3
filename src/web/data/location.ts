export { setParams, traceUrl as traceAddress } from './url';
