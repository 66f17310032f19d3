import { readFile } from 'node:fs/promises';
import type { ModelInfo } from '../../core/checks/rule-input';
import type { CheckSettings } from '../../core/checks/settings';
import { Checker } from '../../core/runs/checker';
import { readSamplingFile } from '../../core/sampling/launch';
import { valuesIn } from '../../core/sampling/rules';
import { isHubId } from '../../core/tokenizer/status';
import { Hub } from '../hub/hub';
import type { Workspace } from '../start';
import { createFinder } from '../tokenizers/finder';

/** Plain data, so that it can be sent to a worker. */
export interface CheckerOptions extends Workspace {
  settings: CheckSettings;
  /** From `--tokenizer`. */
  tokenizer?: string;
  defaults?: ModelInfo['defaults'];
}

/** Uses only what is on this machine: checking a run never waits for the network. */
export function createChecker(
  { settings, tokenizer, defaults, ...workspace }: CheckerOptions,
  namesMayBePaths: boolean,
): Checker {
  const finder = createFinder(workspace);

  async function cachedDefaults(model: string): Promise<ModelInfo['defaults']> {
    const path = isHubId(model) ? await new Hub(workspace.env).findCached(model, 'generation_config.json') : undefined;
    return path
      ? {
          values: valuesIn(readSamplingFile(await readFile(path, 'utf8'))),
          from: `the generation_config.json of ${model}`,
        }
      : undefined;
  }

  async function vocabularyOf(model: string) {
    const name = tokenizer ?? model;
    if (!name) return undefined;
    const found = await finder.find(name, { mayBePath: namesMayBePaths || name === tokenizer, mayDownload: false });
    return 'vocabulary' in found ? found.vocabulary : undefined;
  }

  const defaultsOf = async (model: string) => defaults ?? cachedDefaults(model).catch(() => undefined);
  return new Checker(settings, { vocabularyOf, defaultsOf }, JSON.stringify([settings, tokenizer, defaults]));
}
