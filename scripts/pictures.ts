// Makes the pictures in docs/. After `node scripts/setup.js build browser models`:
//   npx tsx scripts/pictures.ts [NAME…]
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { chromium } from 'playwright';
import { launchOptions } from '../e2e/support/browser';
import {
  ask,
  chart,
  details,
  openExample,
  openFinding,
  openForks,
  patiently,
  sample,
  sendToCompare,
  trainedToken,
} from '../e2e/support/jobs';
import { button, field, menu, tab, tokenPane } from '../e2e/support/test';
import { LOCAL_MODELS } from '../src/core/engines/local-model';
import { projectPath } from '../src/testing/fixtures';
import { jsonLines } from '../src/testing/generate';
import { launchApp, tempFolder } from '../src/testing/processes';
import { trainingRun } from '../src/testing/training-run';
import { modelsFolder } from './programs.js';

const SMOL = LOCAL_MODELS[0].id;
const launched = new Map();

/** An app that is started when a picture first asks for it. */
function onDemand(launch) {
  return () => {
    if (!launched.has(launch)) launched.set(launch, launch());
    return launched.get(launch);
  };
}

/** Runs set-up's SmolLM2 from a Hugging Face cache, so that it goes by its hub id, as it does after a download. */
function launchSmol(args, generationConfig = undefined) {
  const repository = `hub/models--${SMOL.replace('/', '--')}`;
  const commit = '0'.repeat(40);
  const snapshot = `${repository}/snapshots/${commit}`;
  const home = tempFolder({
    [`${repository}/refs/main`]: commit,
    ...(generationConfig && { [`${snapshot}/generation_config.json`]: JSON.stringify(generationConfig) }),
  });
  const files = ['config.json', 'tokenizer.json', 'tokenizer_config.json', 'chat_template.jinja'];
  if (!generationConfig) files.push('generation_config.json');
  for (const file of [...files, 'model.onnx', 'model_quantized.onnx']) {
    const link = join(home, snapshot, file.endsWith('.onnx') ? 'onnx' : '', file);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(modelsFolder, 'smol', file), link);
  }
  return launchApp(args, { HF_HOME: home });
}

const examples = onDemand(() => launchApp());
const int8 = onDemand(() =>
  launchSmol(['--local', `${SMOL}:quantized`], { eos_token_id: 2, do_sample: true, temperature: 0.6, top_p: 0.9 }),
);
const both = onDemand(async () => launchSmol(['--local', '--upstream', `int8=${(await int8()).url}/proxy/local`]));
const training = onDemand(() => {
  const run = jsonLines(trainingRun({ steps: 60, groups: 8, size: 8, tasks: 240 }));
  return launchApp([join(tempFolder({ 'grpo-baseline/traces.jsonl': run }), 'grpo-baseline')]);
});

async function withModels() {
  const { url } = await both();
  for (const app of [await both(), await int8()]) {
    const health = await fetch(`${app.url}/proxy/local/health`);
    if (!health.ok) throw new Error(await health.text());
  }
  return url;
}

const PICTURES = {
  async 'guides/triage'(page) {
    await openExample(page, (await examples()).url, 'Planted faults');
    await openFinding(page, 3, 'logprob-wrong-token');
    await menu(page, 'Colour by').selectOption('mismatch');
    await patiently(details(page)).toContainText('Logprob of another token');
  },

  async 'guides/changes'(page) {
    await page.goto(`${(await examples()).url}/runs?run=grpo&show=changes&charts=hidden`);
    await patiently(page.getByRole('navigation', { name: 'Examples' })).toContainText('because');
    await patiently(tab(page, 'Findings')).toHaveText(/\d$/);
  },

  async 'guides/fork'(page) {
    await openForks(page, (await examples()).url, 'long_agent_loop');
    await page.getByText(/branch 1, first differs at token/).click();
    await tab(page, 'Forks').click();
  },

  async 'guides/mismatch'(page) {
    await openExample(page, (await examples()).url, 'Planted faults');
    await openFinding(page, 4, 'logprob-scale-mismatch');
    await tab(page, 'Mismatch').click();
    await page.locator('tr[data-status="fits"]').waitFor();
  },

  async playground(page) {
    await page.goto(`${(await examples()).url}/playground`);
    await menu(page, 'Preset').selectOption({ label: 'A tool call that drops 17 of 28 tokens (vLLM 0.10.2)' });
    await button(page, 'Send').click();
    await patiently(details(page).getByRole('status')).toHaveText('complete');
    await patiently(tokenPane(page)).toContainText('17 tokens not sent');
    await page.locator('.token-text .trained').last().scrollIntoViewIfNeeded();
  },

  async runs(page) {
    await page.goto(`${(await training()).url}/runs?filter=step:37..48`);
    await page.getByRole('link', { name: 'Group problem-48' }).click();
    await page.getByRole('link', { name: 'Diff best and worst' }).waitFor();
    await patiently(chart(page, 'Mismatch KL')).toBeVisible();
    await patiently(page.getByRole('progressbar')).toHaveCount(0);
    await patiently(tab(page, 'Findings')).toHaveText(/\d$/);
  },

  async trace(page) {
    await page.goto((await examples()).url);
    await patiently(page.locator('.lane-label', { hasText: 'compact' }).first()).toBeVisible();
    await button(page, 'Show or hide the left pane').click();
    await trainedToken(page, 'during').click();
    await patiently(page.getByRole('table', { name: 'Alternatives' })).toBeVisible();
  },

  async 'guides/template'(page) {
    await page.goto(`${await withModels()}/playground`);
    await menu(page, 'Server').selectOption('local');
    await field(page, 'temperature').fill('0');
    await page.getByRole('checkbox', { name: 'Training metadata' }).check();
    await ask(page, 0, 'What is the capital of France?');
    await ask(page, 1, 'And of Italy?');
    await menu(page, 'Colour by').selectOption('content');
    await trainedToken(page, '<|im_end|>').click();
  },

  async 'guides/two-servers'(page) {
    await page.goto(`${await withModels()}/trace/planets-1?run=quiz`);
    await sendToCompare(page);
    await sample(page, 1);
    await page.locator('.own-part .token').first().click();
  },

  async compare(page) {
    await page.goto(`${await withModels()}/compare`);
    await button(page, 'Compare my servers').click();
    await field(page, 'Message 1').fill('Why is the sky blue? Answer in one sentence.');
    for (const column of 'AB') {
      await tab(page, column).click();
      await field(page, 'seed').fill('1');
      await field(page, 'max_tokens').fill('40');
    }
    await tab(page, 'Prompt').click();
    await sample(page, 2);
  },
};

const asked = process.argv.slice(2);
const unknown = asked.find((name) => !(name in PICTURES));
if (unknown) throw new Error(`No picture is called ${unknown}. There are: ${Object.keys(PICTURES).join(', ')}.`);

const browser = await chromium.launch(launchOptions);
try {
  for (const name of asked.length ? asked : Object.keys(PICTURES)) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, colorScheme: 'light' });
    try {
      await PICTURES[name](page);
      await page.mouse.move(640, 0);
      // Canvases are drawn again after a pane changes size, and nothing in the page says when.
      await page.waitForTimeout(1000);
      const { length } = await page.screenshot({ path: projectPath(`docs/${name}.png`), animations: 'disabled' });
      console.log(`docs/${name}.png, ${Math.round(length / 1000)} kB`);
    } catch (error) {
      console.error(`docs/${name}.png is left as it was.`, error);
      process.exitCode = 1;
    }
    await page.close();
  }
} finally {
  await browser.close();
  for (const { value } of await Promise.allSettled(launched.values())) await value?.stop();
}
