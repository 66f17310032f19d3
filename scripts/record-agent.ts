// Records the example that opens first: a small agent harness calls SmolLM2 through the proxy, and the recording is kept as written.
// After `npm run build`: npx tsx scripts/record-agent.ts
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import OpenAI from 'openai';
import { LOCAL_MODELS } from '../src/core/engines/local-model';
import { opened } from '../src/testing/opened';
import { launchApp, tempFolder } from '../src/testing/processes';
import { ownTokensFile } from './own-tokens';

const MODEL = LOCAL_MODELS[0].id;
const FOLDER = 'public/examples/agent';
const TASK = 'rome';
const ROLLOUTS = 3;
const TRIES = 2;
const GUIDE = 'You answer questions about travel. Answer in one sentence.';
const SUMMARISER = 'You write short summaries.';

/** Each question has the pattern that its answer should match. The last is asked after the history has been compacted. */
const QUESTIONS: [string, RegExp][] = [
  ['I am going to Rome. What is its most famous ancient building?', /colosseum|pantheon|forum/i],
  ['What was that building used for?', /gladiator|temple|worship|market|spectacle/i],
  ['Which river runs through the city?', /tiber/i],
  ['Which city am I going to, and what should I see there?', /^(?=.*rome)(?=.*(colosseum|pantheon|forum))/is],
];

const dataDir = tempFolder();
const withOwnHub = { HF_HOME: undefined, XDG_CACHE_HOME: undefined, HF_HUB_OFFLINE: undefined, ...process.env };
const app = await launchApp(['--local', '--capture', 'tokens', '--data-dir', dataDir], withOwnHub);
let seed = 0;

async function complete(session, messages) {
  const client = new OpenAI({ baseURL: `${app.url}/proxy/local/s/${session}/v1`, apiKey: 'unused' });
  const { choices } = await client.chat.completions.create({
    model: MODEL,
    messages,
    temperature: 0.6,
    max_tokens: 72,
    seed: seed++,
    logprobs: true,
    top_logprobs: 5,
    return_training_metadata: true,
  });
  console.error(JSON.stringify(choices[0].message.content));
  return choices[0].message.content;
}

const firstSentence = (text) => /^.*?[.!?](?=\s|$)/s.exec(text)?.[0] ?? text;

/** A second agent sums up the turns so far, and its summary takes their place. */
async function compact(session, [system, ...turns]) {
  const transcript = turns.map(({ role, content }) => `${role === 'user' ? 'Traveller' : 'Guide'}: ${content}`);
  const summary = await complete(session, [
    { role: 'system', content: SUMMARISER },
    { role: 'user', content: `${transcript.join('\n')}\n\nSum up the traveller's plans in one sentence.` },
  ]);
  return [system, { role: 'user', content: `Summary of our conversation so far: ${summary}` }];
}

async function play(session) {
  let messages = [{ role: 'system', content: GUIDE }];
  const metrics = { retries: 0, correct: 0 };
  for (const [turn, [question, answer]] of QUESTIONS.entries()) {
    if (turn === QUESTIONS.length - 1) messages = await compact(session, messages);
    messages.push({ role: 'user', content: question });
    let reply = await complete(session, messages);
    for (let tries = 1; tries < TRIES && !answer.test(reply); tries++) {
      metrics.retries++;
      reply = await complete(session, messages);
    }
    metrics.correct += Number(answer.test(reply));
    messages.push({ role: 'assistant', content: firstSentence(reply) });
  }
  const labels = { task: TASK, metrics, reward: metrics.correct / QUESTIONS.length };
  const response = await fetch(`${app.url}/api/sessions/${session}`, { method: 'PATCH', body: JSON.stringify(labels) });
  if (!response.ok) throw new Error(await response.text());
  console.error(session, labels);
}

try {
  for (let member = 1; member <= ROLLOUTS; member++) await play(`${TASK}-${member}`);
} finally {
  await app.stop();
}

const [recording] = readdirSync(join(dataDir, 'recordings'));
mkdirSync(FOLDER, { recursive: true });
writeFileSync(
  `${FOLDER}/recording.jsonl.gz`,
  gzipSync(readFileSync(join(dataDir, 'recordings', recording)), { level: 9 }),
);

const nodes = (await opened(`${FOLDER}/recording.jsonl.gz`)).traces.flatMap((trace) => trace.nodes);
const ids = nodes.flatMap(({ tokenIds, alternatives = [] }) => [
  ...tokenIds,
  ...alternatives.flatMap((others = []) => others.map(({ tokenId }) => tokenId)),
]);
writeFileSync(`${FOLDER}/tokens.bin`, await ownTokensFile(MODEL, new Set(ids)));
