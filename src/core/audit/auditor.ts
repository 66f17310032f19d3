import type { JsonObject } from '../support/json';
import type { TemplateFiles } from '../template/files';
import { Vocabulary } from '../tokenizer/vocabulary';
import type { Trace } from '../trace/trace';
import { auditConversation, auditTemplate } from './audit';
import { type Encoder, readEncoder } from './encoder';
import { RolloutComparer } from './rollout';
import type { Conversation } from './scenarios';

export interface AuditRequest {
  files: TemplateFiles;
  kwargs?: JsonObject;
  /** The name under which `loadTokenizer` was given one. */
  tokenizer?: string;
}

/** What a worker exposes. It takes and gives only plain data, and keeps tokenizers, which take seconds to load. */
export function createAuditor() {
  const encoders = new Map<string, Encoder>();
  let comparer: [request: string, RolloutComparer] | undefined;
  const inputOf = ({ tokenizer, ...rest }: AuditRequest) => {
    const encoder = tokenizer === undefined ? undefined : encoders.get(tokenizer);
    if (tokenizer !== undefined && !encoder) throw new Error(`The tokenizer "${tokenizer}" has not been loaded.`);
    return { ...rest, encoder };
  };
  return {
    /** `json` is the text of a `tokenizer.json`. */
    loadTokenizer: (name: string, json: string) => void encoders.set(name, readEncoder(json)),
    dropTokenizer: (name: string) => void encoders.delete(name),
    audit: (request: AuditRequest) => auditTemplate(inputOf(request)),
    auditConversation: (request: AuditRequest, conversation: Conversation) =>
      auditConversation(inputOf(request), conversation),
    /** `vocabulary` is the table of the run's own, which is read only if the request names no tokenizer. */
    compareRollout(request: AuditRequest, trace: Trace, vocabulary?: Uint8Array) {
      const key = JSON.stringify(request);
      if (comparer?.[0] !== key) comparer = [key, new RolloutComparer(inputOf(request))];
      return comparer[1].compare(trace, vocabulary && new Vocabulary(vocabulary));
    },
  };
}

export type Auditor = ReturnType<typeof createAuditor>;
