import { readFile } from 'node:fs/promises';
import { LRUCache } from 'lru-cache';
import type { ModelInfo } from '../../core/checks/rule-input';
import type { CheckSettings } from '../../core/checks/settings';
import type { Examiner } from '../../core/runs/platform';
import { readSamplingFile } from '../../core/sampling/launch';
import { valuesIn } from '../../core/sampling/rules';
import { isHubId } from '../../core/tokenizer/status';
import { Hub } from '../hub/hub';
import type { Workspace } from '../start';
import { createFinder } from '../tokenizers/finder';

/** Plain data, so that it can be sent to a worker. */
export interface ExaminerOptions extends Workspace {
  settings: CheckSettings;
  /** From `--tokenizer`. */
  tokenizer?: string;
  defaults?: ModelInfo['defaults'];
}

/** Uses only what is on this machine: checking a run never waits for the network. */
export function createExaminer(
  { settings, tokenizer, defaults, ...workspace }: ExaminerOptions,
  namesMayBePaths: boolean,
): Examiner {
  const finder = createFinder(workspace);
  const known = new LRUCache<string, Promise<ModelInfo>>({ max: 8 });

  async function cachedDefaults(model: string): Promise<ModelInfo['defaults']> {
    const path = isHubId(model) ? await new Hub(workspace.env).findCached(model, 'generation_config.json') : undefined;
    return path
      ? {
          values: valuesIn(readSamplingFile(await readFile(path, 'utf8'))),
          from: `the generation_config.json of ${model}`,
        }
      : undefined;
  }

  async function look(model: string): Promise<ModelInfo> {
    const name = tokenizer ?? model;
    const found = name
      ? await finder.find(name, { mayBePath: namesMayBePaths || name === tokenizer, mayDownload: false })
      : undefined;
    return {
      vocabulary: found && 'vocabulary' in found ? found.vocabulary : undefined,
      defaults: defaults ?? (await cachedDefaults(model).catch(() => undefined)),
    };
  }

  return {
    settings,
    key: JSON.stringify([settings, tokenizer, defaults]),
    modelOf(model = '') {
      const surroundings = known.get(model) ?? look(model);
      known.set(model, surroundings);
      return surroundings;
    },
    forget: () => known.clear(),
  };
}
