// Records the example run. Start `tokenloupe --local`, then: npx tsx scripts/record-example.ts [base URL of the model]
import { mkdirSync, writeFileSync } from 'node:fs';
import { LOCAL_MODELS } from '../src/core/engines/local-model';
import { writeEpisode } from '../src/core/export/verifiers';
import { ExchangeReader } from '../src/core/protocols/exchange';
import { commitExchange, turnsOf } from '../src/core/protocols/turns';
import { emptyTrace } from '../src/core/trace/trace';
import { ownTokensFile } from './own-tokens';

const [base = 'http://127.0.0.1:7450/proxy/local'] = process.argv.slice(2);
const MODEL = LOCAL_MODELS[0].id;
const FOLDER = 'public/examples/quiz';
const ROLLOUTS = 4;
const SYSTEM = 'You are a quiz contestant. Answer in one or two sentences.';
const SAMPLING = { temperature: 0.8, top_p: 0.95, top_k: 0, min_p: 0, repetition_penalty: 1, max_tokens: 96 };

/** Later questions lean on earlier turns. A reply scores if it matches, and the reward is the share that do. */
const QUIZZES = {
  france: [
    ['What is the capital of France?', /paris/i],
    ['Which river runs through it?', /seine/i],
    ['Name its most famous tower, and say when it was built.', /eiffel.*188[79]|188[79].*eiffel/is],
  ],
  planets: [
    ['Which is the largest planet in the solar system?', /jupiter/i],
    ['What is it mostly made of?', /hydrogen/i],
    ['Name one of its moons.', /\b(io|europa|ganymede|callisto)\b/i],
  ],
  water: [
    ['What is the chemical formula of water?', /h[2₂]o/i],
    ['At how many degrees Celsius does it boil?', /\b100\b/],
    ['What is it called when it is frozen?', /\bice\b/i],
  ],
  apples: [
    ['I have 3 apples and buy 4 more. How many do I have?', /\b(7|seven)\b/i],
    ['I eat 2 of them. How many are left?', /\b(5|five)\b/i],
    ['Double that number.', /\b(10|ten)\b/i],
  ],
  hamlet: [
    ['Who wrote Hamlet?', /shakespeare/i],
    ['In which country is the play set?', /denmark/i],
    ['Name another of his tragedies.', /macbeth|othello|lear|romeo|caesar/i],
  ],
  python: [
    ['Which Python function gives the length of a list?', /\blen\b/],
    ['Which method adds an item to its end?', /\bappend\b/],
    ['What is the index of its first item?', /\b(0|zero)\b/i],
  ],
};

async function play(task, questions, member, seed) {
  let trace = emptyTrace(`${task}-${member + 1}`);
  const messages = [{ role: 'system', content: SYSTEM }];
  const metrics = {};
  for (const [turn, [question, answer]] of questions.entries()) {
    messages.push({ role: 'user', content: question });
    const request = {
      model: MODEL,
      messages: [...messages],
      ...SAMPLING,
      seed: seed + turn,
      logprobs: true,
      top_logprobs: 5,
      return_training_metadata: true,
    };
    const reader = new ExchangeReader({ protocol: 'chat', request, startedAt: Date.now() / 1000 });
    const start = performance.now();
    const response = await fetch(`${base}/v1/chat/completions`, { method: 'POST', body: JSON.stringify(request) });
    reader.head(response.status, response.headers);
    reader.push(new Uint8Array(await response.arrayBuffer()), performance.now() - start);
    reader.end('closed', performance.now() - start);
    const turns = turnsOf(reader);
    if (!turns.length) throw new Error(`${task}: the call failed with HTTP ${response.status}.`);
    trace = commitExchange(trace, reader.exchange, turns).trace;
    messages.push({ role: 'assistant', content: turns[0].reply.content });
    metrics[`question_${turn + 1}`] = Number(answer.test(turns[0].reply.content));
  }
  const score = Object.values(metrics).filter(Boolean).length / questions.length;
  const episode = { env: 'quiz', task, group: task, split: 'eval' as const, errors: [] };
  return { ...trace, episode, metrics, model: MODEL, ok: true, rewards: { correct: { score, weight: 1 } } };
}

const seen = new Set<number>();
const lines = [];
for (const [task, questions] of Object.entries(QUIZZES)) {
  for (let member = 0; member < ROLLOUTS; member++) {
    const trace = await play(task, questions, member, 10 * lines.length);
    const episode = writeEpisode([trace]);
    trace.nodes.forEach(({ tokenIds, alternatives, mask }, node) => {
      const listed = alternatives?.filter((_others, offset) => mask[offset]);
      episode.traces[0].nodes[node].top_logprobs = listed?.map((others) =>
        others.map(({ tokenId, logprob }) => [tokenId, logprob]),
      );
      for (const id of [...tokenIds, ...(listed ?? []).flat().map(({ tokenId }) => tokenId)]) seen.add(id);
    });
    lines.push(`${JSON.stringify(episode)}\n`);
    console.error(`${trace.id}: ${trace.rewards.correct.score.toFixed(2)}`);
  }
}

mkdirSync(FOLDER, { recursive: true });
writeFileSync(`${FOLDER}/traces.jsonl`, lines.join(''));
writeFileSync(`${FOLDER}/tokens.bin`, await ownTokensFile(MODEL, seen));
