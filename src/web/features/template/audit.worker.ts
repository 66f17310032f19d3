import { expose } from 'comlink';
import { type AuditRequest, createAuditor } from '../../../core/audit/auditor';
import { type PackedTrace, unpackTrace } from '../../../core/recordings/lazy-wire';

const auditor = createAuditor();
const exposed = {
  ...auditor,
  compareRollout: (request: AuditRequest, packed: PackedTrace, vocabulary?: Uint8Array) =>
    auditor.compareRollout(request, unpackTrace(packed), vocabulary),
};

export type PageAuditor = typeof exposed;
expose(exposed);
