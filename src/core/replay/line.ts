import * as z from 'zod/mini';
import { RECORDING_VERSION } from '../recordings/line';
import { originSchema, replayResultSchema } from './result';

const header = { tokenloupe: z.literal(RECORDING_VERSION), trace: z.string() };

export const replayLineSchema = z.discriminatedUnion(
  'type',
  [
    z.object({ ...header, type: z.literal('source'), origin: originSchema, record: z.string() }),
    z.object({ ...header, type: z.literal('result'), result: replayResultSchema }),
  ],
  { error: '"source" or "result"' },
);

export const writeReplayLine = (line: z.infer<typeof replayLineSchema>) =>
  JSON.stringify(z.encode(replayLineSchema, line));

export const isReplay = (opening: string) =>
  /^\ufeff?\{\s*"tokenloupe":\s*\d+\s*,\s*"trace":\s*"[^"]*"\s*,\s*"type":\s*"source"/.test(opening);
