/** One small record of each format, written for the tests. */

const user = (content: string) => ({ role: 'user', content });
const assistant = (content: string) => ({ role: 'assistant', content });

const ARRAYS = { int32: Int32Array, float32: Float32Array, bool: Uint8Array };

export function tensor(dtype: keyof typeof ARRAYS | 'int64', values: number[]) {
  const { buffer } = dtype === 'int64' ? BigInt64Array.from(values, BigInt) : new ARRAYS[dtype](values);
  const data = btoa(String.fromCharCode(...new Uint8Array(buffer)));
  return { type: 'tensor', data, shape: [1, values.length], dtype: `torch.${dtype}` };
}

export const chatCompletion = {
  id: 'chatcmpl-1',
  object: 'chat.completion',
  model: 'm',
  choices: [
    {
      index: 0,
      message: assistant('Hi'),
      finish_reason: 'length',
      logprobs: { content: [{ token: 'Hi', logprob: -0.5, bytes: [72, 105] }] },
    },
  ],
};

export const anthropicMessage = {
  id: 'msg_1',
  type: 'message',
  role: 'assistant',
  content: [
    { type: 'thinking', thinking: 'Hm', signature: 's' },
    { type: 'tool_use', id: 't1', name: 'add', input: { a: 1 } },
  ],
  stop_reason: 'tool_use',
};

export const responsesObject = {
  id: 'resp_1',
  object: 'response',
  status: 'completed',
  output: [
    { type: 'reasoning', summary: [{ type: 'summary_text', text: 'Hm' }] },
    { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Adding' }] },
    { type: 'function_call', call_id: 'c2', name: 'add', arguments: '{"a": 2}' },
  ],
};

export const modelEvent = (reply: string, rest: object) => ({
  event: 'model',
  model: 'lab/m',
  output: { choices: [{ message: assistant(reply), stop_reason: 'stop' }] },
  ...rest,
});

const inspectSample = {
  id: 7,
  epoch: 2,
  uuid: 'u7',
  input: 'Q',
  messages: [user('A long question'), assistant('One'), user('Again'), assistant('Two'), user('Unseen')],
  events_data: { messages: [user('attachment://q'), assistant('One'), user('Again')] },
  attachments: { q: 'A long question' },
  events: [modelEvent('One', { input: [], input_refs: [[0, 1]] }), modelEvent('Two', { input_refs: [[0, 3]] })],
  scores: { match: { value: 'P' }, style: { value: { tone: 'C', note: 'fine' } } },
};

const sampledAs = (prompt, ids, logprobs) => ({
  prompt_token_ids: prompt,
  generation_token_ids: ids,
  generation_log_probs: logprobs,
});

export const RECORDS = {
  'harbor-trial': {
    task_name: 'sums',
    trial_name: 'sums__a',
    verifier_result: { rewards: { reward: 1 } },
    exception_info: { exception_type: 'AgentTimeoutError' },
    step_results: [{ step_name: 'one' }],
  },
  'nemo-rl': {
    content: [['S', 'Q', 'A', 'ok']],
    rewards: [1],
    input_lengths: [5],
    token_ids: [[1, 2, 3, 4, 5, 0]],
    token_loss_mask: [[0, 0, 1, 1, 0, 0]],
    sample_loss_mask: [1],
    advantages: [[0.5, 0.5, 0.5, 0.5, 0.5, 0.5]],
    generation_logprobs: [[0, 0, -1, -2, 0, 0]],
    prev_logprobs: [[0, -9, -1.5, -2, -9, 0]],
    idx: 0,
  },
  'nemo-gym': {
    responses_create_params: { input: 'Q', temperature: null },
    response: {
      object: 'response',
      incomplete_details: { reason: 'max_output_tokens' },
      output: [
        { type: 'reasoning', summary: [{ text: 'Hm' }] },
        { type: 'function_call', call_id: 'c', name: 'add', arguments: '{}', ...sampledAs([1], [2, 3], [-1, -2]) },
        { type: 'function_call_output', call_id: 'c', output: '4' },
        { type: 'message', role: 'assistant', content: [{ text: 'A' }], ...sampledAs([1, 2, 3, 4], [5], [-3]) },
      ],
    },
    reward: 1,
    agent_ref: { name: 'sums' },
    _ng_task_index: 0,
  },
  'skyrl-evaluation': {
    input_prompt: 'Q',
    output_response: 'A',
    score: [0, 1],
    stop_reason: 'stop',
    data_source: 'sums',
  },
  'rllm-episode': {
    training_step: 2,
    episode_id: 't1:0',
    task: { question: 'Q' },
    task_hash: 'ab12',
    termination_reason: 'max_turns_exceeded',
    trajectories: [
      {
        name: 'solver',
        uid: 'u',
        reward: 1,
        steps: [{ chat_completions: [{ role: 'user', content: 'Q' }], model_response: 'A' }],
      },
      { name: 'judge', reward: null, steps: [] },
    ],
  },
  atif: {
    schema_version: 'ATIF-v1.7',
    session_id: 's1',
    agent: { name: 'main', model_name: 'm' },
    steps: [
      { source: 'user', message: 'Q' },
      {
        source: 'agent',
        message: 'One',
        tool_calls: [{ tool_call_id: 'c1', function_name: 'add', arguments: { a: 1 } }],
        observation: { results: [{ source_call_id: 'c1', content: '2' }] },
        metrics: { prompt_token_ids: [1, 2], completion_token_ids: [3], logprobs: [0] },
      },
      { source: 'agent', message: 'Two', metrics: { prompt_token_ids: [1, 2, 3, 4], completion_token_ids: [5, 6] } },
    ],
    subagent_trajectories: [{ session_id: 's1', agent: { name: 'sub' }, steps: [{ source: 'agent', message: 'Sub' }] }],
  },
  'inspect-log': { status: 'success', eval: { task: 'quiz', task_id: 'r1', model: 'lab/m' }, samples: [inspectSample] },
  'inspect-sample': inspectSample,
  'prime-rl-token-export': {
    step: 4,
    env_name: 'math',
    token_ids: [1, 2, 3, 4],
    loss_mask: [false, false, true, true],
    inference_logprobs: [0, 0, -1, null],
    trainer_logprobs: [0, -9, -1.5, -2],
    advantages: [0, 0, 0.5, 0.5],
    entropy: [null, null, 1, 2],
  },
  'areal-dump': {
    task_id: 3,
    sample_idx: 0,
    seqlen: 9,
    head_version: 4,
    tail_version: 5,
    reward: 1,
    prompt: '<|im_start|>user\nQ<|im_end|>',
    completion: 'A<|im_end|>',
  },
  'areal-interactions': {
    interactions: {
      a: {
        interaction_id: 'a',
        reward: 0.5,
        tensor_dict: {
          input_ids: tensor('int64', [1, 2, 151645, 4]),
          loss_mask: tensor('int32', [0, 1, 1, 1]),
          logprobs: tensor('float32', [0, -0.5, 0, -2]),
          versions: tensor('int64', [-1, 3, 3, 4]),
        },
      },
      b: { interaction_id: 'b', reward: null, messages: [user('Q')], output_message_list: [assistant('A')] },
    },
  },
  'verifiers-v0': {
    example_id: 0,
    prompt: [user('Q')],
    completion: [assistant('One'), user('Again'), assistant('Two'), user('Unseen')],
    reward: 0.25,
    trajectory: [
      {
        prompt: [user('Q')],
        completion: [assistant('One')],
        tokens: {
          prompt_ids: [1, 2, 3],
          completion_ids: [4, 5],
          completion_logprobs: [-1, 0],
          prompt_attribution: { message_indices: [0, 0, -1], message_roles: ['user'], is_content: [0, 1, 0] },
        },
      },
      {
        prompt: [user('Q'), assistant('One'), user('Again')],
        completion: [assistant('Two')],
        advantage: 0.5,
        tokens: {
          prompt_ids: [1, 2, 3, 4, 5, 6, 7],
          completion_ids: [8, 9],
          completion_mask: [0, 1],
          completion_logprobs: [0, -2],
          prompt_attribution: { message_indices: [-1, -1, -1, -1, -1, 0, -1], message_roles: ['user'] },
        },
      },
    ],
  },
  'verl-dump': { input: 'system\nBe brief\nuser\nQ\nassistant\n', output: 'A', gts: 4, score: 0, step: 2, acc: true },
  slime: {
    group_index: 0,
    prompt: 'Q',
    response: 'A tool B',
    tokens: [1, 2, 3, 4, 5],
    response_length: 3,
    loss_mask: [1, 0, 1],
    rollout_log_probs: [-1, 0, -2],
    reward: { score: 1, format: 0.5 },
    status: 'truncated',
  },
  minimal: {
    token_ids: [1, 2, 3, 4, 5, 6],
    mask: [0, 0, 1, 1, 0, 1],
    logprobs: [0, 0, -1, 0, 0, -2],
    messages: [{ role: 'system', content: 'S' }, user('Q'), assistant('One'), user('Again'), assistant('Two')],
  },
  'batch-input': { custom_id: 'b1', url: '/v1/chat/completions', body: { model: 'm', messages: [user('Q')] } },
  'batch-output': { custom_id: 'b1', response: { status_code: 200, body: chatCompletion }, error: null },
  'request-response-pair': { request: { model: 'm', messages: [user('Q')] }, response: chatCompletion },
  'bare-response': responsesObject,
  conversation: { messages: [user('Q'), assistant('One'), user('Again'), assistant('Two')] },
};
