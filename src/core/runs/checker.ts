import type { ModelInfo } from '../checks/rule-input';
import type { CheckSettings } from '../checks/settings';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Measurer } from './measurer';
import type { FindModel } from './open-trace';

/** Where a model's files are looked for. The name is empty for a trace that gives none. */
export interface ModelFiles {
  vocabularyOf(name: string): Promise<Vocabulary | undefined>;
  defaultsOf(name: string): Promise<ModelInfo['defaults']>;
}

const MODELS_KEPT = 8;

/** What a run's rollouts are checked with: the rules' settings, and the files of their models. */
export class Checker {
  /** Set where the work must be done on another thread, by a checker like this one. */
  elsewhere?: Measurer;
  private readonly models = new Map<string, Promise<ModelInfo>>();

  /** Findings that were cached under another `key` are made again. */
  constructor(
    readonly settings: CheckSettings,
    readonly files: ModelFiles,
    readonly key = '',
  ) {}

  findModel: FindModel = (name = '') => {
    const model = this.models.get(name) ?? this.readModel(name);
    this.models.set(name, model);
    const [oldest = ''] = this.models.keys();
    if (this.models.size > MODELS_KEPT) this.models.delete(oldest);
    return model;
  };

  /** Looks again next time, for a tokenizer that has been fetched since. */
  forget(): void {
    this.models.clear();
  }

  private async readModel(name: string): Promise<ModelInfo> {
    return { vocabulary: await this.files.vocabularyOf(name), defaults: await this.files.defaultsOf(name) };
  }
}
