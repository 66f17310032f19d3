import { createAuditor } from '../core/audit/auditor';
import { exposeToParent } from '../server/worker';

exposeToParent(createAuditor());
