export { probeSampling } from './probe';
export type * from './result';
export { probeBudget } from './steps';
