import { readFileSync } from 'node:fs';
import { auditTemplate } from '../src/core/audit/audit';
import { readEncoder } from '../src/core/audit/encoder';
import { readTemplateFiles } from '../src/core/template/files';
import { asciiTokenizer } from '../src/testing/ascii-tokenizer';
import { QWEN3_TOKENIZER } from '../src/testing/fixtures';
import { report } from './report';
import { isTiny } from './size';

/** Qwen3's own template and tokenizer. The first audit is the slowest, and the one that a user waits for. */
export function template() {
  const settings = readFileSync(QWEN3_TOKENIZER.replace('tokenizer.json', 'tokenizer_config.json'), 'utf8');
  const files = readTemplateFiles({ 'tokenizer_config.json': settings });
  const started = performance.now();
  const encoder = readEncoder(isTiny ? asciiTokenizer() : readFileSync(QWEN3_TOKENIZER, 'utf8'));
  const loaded = performance.now();
  const { traces } = auditTemplate({ files, encoder });
  const audited = performance.now();
  if (!Object.keys(traces).length) throw new Error('The audit ran no scenario.');
  report('First audit of a template, once its tokenizer is loaded', (audited - loaded) / 1000, ' s', { atMost: 2 });
  report('The same, as a share of loading the tokenizer', (audited - loaded) / (loaded - started), '×');
}
