import { workerData } from 'node:worker_threads';
import { type MeasureBatch, measureEach } from '../../core/runs/measure-all';
import { measurerWith } from '../../core/runs/measurer';
import { type LineBatch, rowsOfBatch } from '../../core/runs/read-ahead';
import { exposeToParent } from '../worker';
import { createChecker } from './checker';

const measurer = measurerWith(workerData.checks && createChecker(workerData.checks, workerData.namesMayBePaths));

/** A Buffer arrives as a plain Uint8Array, whose `indexOf` is thirty times slower. */
const asBuffer = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

const measure: MeasureBatch = (rollouts) => {
  for (const [record] of rollouts) record.bytes = asBuffer(record.bytes);
  return measureEach(measurer, rollouts);
};

exposeToParent({ measure, rowsOf: (batch: LineBatch) => rowsOfBatch({ ...batch, bytes: asBuffer(batch.bytes) }) });
