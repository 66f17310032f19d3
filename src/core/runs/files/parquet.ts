import type { Container } from './container';
import { startsWith } from './source';

/** A table with a record in each row. The code that decodes it is loaded only when one is met. */
export const parquetContainer: Container = {
  async open({ head, direct }) {
    if (startsWith(head, 0x50, 0x41, 0x52, 0x45)) throw new Error('this Parquet file is encrypted');
    if (!startsWith(head, 0x50, 0x41, 0x52, 0x31)) return undefined;
    if (!direct) throw new Error('this Parquet file was compressed again; decompress it first');
    return (await import('./parquet-rows')).openParquet(direct);
  },
};
