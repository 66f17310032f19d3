// Packs a run in the minimal format as an example: npx tsx scripts/pack-example.ts rollouts.jsonl public/examples/NAME
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { ownTokensFile } from './own-tokens';

const [file, folder] = process.argv.slice(2);
const text = readFileSync(file, 'utf8');
const rollouts = text
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
const seen = new Set<number>(rollouts.flatMap((rollout) => rollout.token_ids));
mkdirSync(folder, { recursive: true });
writeFileSync(`${folder}/rollouts.jsonl.gz`, gzipSync(text, { level: 9 }));
writeFileSync(`${folder}/tokens.bin`, await ownTokensFile(rollouts[0].model, seen));
