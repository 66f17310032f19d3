import { execFileSync } from 'node:child_process';
import { beforeAll, expect, test } from 'vitest';
import { hex } from '../../core/support/bytes';
import { createFinder } from '../../server/tokenizers/finder';
import { projectPath } from '../fixtures';
import { tempFolder } from '../processes';
import { installPeer, peerEnv } from './install';

let python: string;
beforeAll(async () => {
  python = await installPeer('tokenizers');
});

test('every id has the bytes that mistral-common and tiktoken give it', async () => {
  const printed = execFileSync(python, [projectPath('src/testing/peers/vocabularies.py'), tempFolder()], {
    env: peerEnv({ TIKTOKEN_CACHE_DIR: '' }),
    maxBuffer: 2 ** 27,
  });
  const expected = Object.entries(JSON.parse(printed));
  expect(expected.length).toBeGreaterThanOrEqual(4);
  const finder = createFinder({ dataDir: tempFolder(), env: peerEnv(), webRoot: '' });
  for (const [folder, { pieces, special }] of expected) {
    const { vocabulary } = await finder.find(folder, { mayBePath: true, mayDownload: false });
    expect(vocabulary.size).toBe(pieces.length);
    expect(pieces.filter((piece, id) => hex(vocabulary.bytesOf(id)) !== piece)).toEqual([]);
    expect([...pieces.keys()].filter((id) => vocabulary.isSpecial(id))).toEqual(special);
  }
});
