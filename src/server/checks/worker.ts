import { workerData } from 'node:worker_threads';
import { type MeasureBatch, measureEach } from '../../core/runs/measure-all';
import { measurerWith } from '../../core/runs/measurer';
import { exposeToParent } from '../worker';
import { createChecker } from './checker';

const measurer = measurerWith(workerData.checks && createChecker(workerData.checks, workerData.namesMayBePaths));

const measureBatch: MeasureBatch = (rollouts) => {
  // A Buffer arrives as a plain Uint8Array, whose `indexOf` is thirty times slower.
  for (const [record] of rollouts)
    record.bytes = Buffer.from(record.bytes.buffer, record.bytes.byteOffset, record.bytes.length);
  return measureEach(measurer, rollouts);
};

exposeToParent(measureBatch);
