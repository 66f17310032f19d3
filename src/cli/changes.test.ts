import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runCli, tempFolder } from '../testing/processes';

/** 16 tasks with a group of 4 each, in which the last rollouts are paid for saying `extra`. */
function writeRun(extra: string) {
  const path = `${tempFolder()}/rollouts.jsonl`;
  const lines = Array.from({ length: 64 }, (_, each) => {
    const isPaid = each % 4 > 0;
    const messages = [
      { role: 'user', content: 'Why?' },
      { role: 'assistant', content: isPaid ? `${extra} ${each}` : `${each}` },
    ];
    return JSON.stringify({ id: `r${each}`, task: `t${Math.floor(each / 4)}`, messages, reward: Number(isPaid) });
  });
  writeFileSync(path, `${lines.join('\n')}\n`);
  return path;
}

test('two runs are compared, and the filter of a line selects its rollouts', () => {
  const later = writeRun('So');
  const row = JSON.parse(runCli(['changes', writeRun(''), later, '--json']).stdout);
  expect(row).toEqual({
    kind: 'phrase',
    feature: 'so',
    before: 0,
    after: 0.75,
    onset: null,
    rewardWith: 1,
    rewardWithout: 0,
    filter: 'text:"so"',
  });
  expect(runCli(['show', later, '--json', '--filter', row.filter]).json()).toHaveLength(48);
});

test('when nothing changed, there is no line and stderr says so', () => {
  const path = writeRun('So');
  expect(runCli(['changes', path, path, '--json'])).toMatchObject({
    status: 0,
    stdout: '',
    stderr: expect.stringContaining('Nothing changed'),
  });
});
