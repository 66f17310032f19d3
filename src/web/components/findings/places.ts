export { paramsOf } from './navigation';
