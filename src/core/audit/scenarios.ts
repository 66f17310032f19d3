import type { JsonObject } from '../support/json';
import type { Message, Tool, ToolCall } from '../trace/message';

export interface Conversation {
  messages: Message[];
  tools: Tool[];
}

export const says = (role: string, content: string): Message => ({ role, content });
const reply = (content: string, more?: Partial<Message>): Message => ({ role: 'assistant', content, ...more });
/** Mistral's templates insist on ids of nine letters and digits. */
export const callTo = (name: string, given: JsonObject, id = 'call00001'): ToolCall => ({
  id,
  name,
  arguments: JSON.stringify(given),
});
export const calling = (...toolCalls: ToolCall[]) => reply('', { toolCalls });
export const resultOf = ({ id, name }: ToolCall, content: string): Message => ({
  role: 'tool',
  content,
  name,
  toolCallId: id,
});
const thinking = (reasoning: string, message: Message) => ({ ...message, reasoning });

export const WEATHER_TOOL = {
  name: 'get_weather',
  description: 'Looks up the weather in a town',
  parameters: {
    type: 'object',
    properties: {
      town: { type: 'string', description: 'The name of the town' },
      hourly: { type: 'boolean', description: 'Whether to list each hour' },
    },
    required: ['town'],
  },
};

// Each text occurs once in a conversation, so that finding it in a render shows that its message was written.
export const SYSTEM = says('system', 'Keep your answers short');
export const QUESTION = says('user', 'What is six times seven?');
export const ANSWER = reply('That makes forty-two');
const FOLLOW_UP = says('user', 'And half of that?');
const SECOND_ANSWER = reply('Half is twenty-one');
export const THOUGHT = 'Six sevens are needed here';
export const WEATHER = says('user', 'How is the weather where I am going?');
export const CALL = callTo('get_weather', { town: 'Tromso' });
const OTHER_CALL = callTo('get_weather', { town: 'Bergen' }, 'call00002');
export const RESULT = resultOf(CALL, 'Snow and minus four');
const OTHER_RESULT = resultOf(OTHER_CALL, 'Rain and plus six');
const FORECAST = reply('Expect a cold day');
const PACKING = [says('user', 'What should I pack?'), reply('Take a warm coat')] as const;

const chat = (...messages: Message[]): Conversation => ({ messages, tools: [] });
export const withTools = (...messages: Message[]): Conversation => ({ messages, tools: [WEATHER_TOOL] });

export const SCENARIOS = {
  chat: chat(QUESTION, ANSWER, FOLLOW_UP, SECOND_ANSWER),
  system: chat(SYSTEM, QUESTION, ANSWER, FOLLOW_UP, SECOND_ANSWER),
  reasoning: chat(QUESTION, thinking(THOUGHT, ANSWER), FOLLOW_UP, thinking('Now I divide by two', SECOND_ANSWER)),
  tool: withTools(WEATHER, calling(CALL), RESULT, FORECAST, ...PACKING),
  'tool-reasoning': withTools(
    WEATHER,
    thinking('I should look this up', calling(CALL)),
    RESULT,
    thinking('The trip has a second stop', calling(OTHER_CALL)),
    OTHER_RESULT,
    thinking('Neither place is warm', FORECAST),
    PACKING[0],
    thinking('Warmth matters most', PACKING[1]),
  ),
  'two-calls': withTools(WEATHER, calling(CALL, OTHER_CALL), RESULT, OTHER_RESULT, FORECAST),
  'text-and-call': withTools(WEATHER, { ...calling(CALL), content: 'Let me check' }, RESULT, FORECAST),
  'late-system': chat(QUESTION, ANSWER, says('system', 'Only one turn is left'), FOLLOW_UP, SECOND_ANSWER),
  'injected-reply': chat(QUESTION, ANSWER, reply('I have checked it twice'), FOLLOW_UP, SECOND_ANSWER),
  'two-questions': chat(QUESTION, says('user', 'Please use words'), ANSWER),
  'user-after-tool': withTools(WEATHER, calling(CALL), RESULT, ...PACKING),
};

export type ScenarioName = keyof typeof SCENARIOS;

/** The places of the replies that a model would be asked for. One that follows another was put there by the harness. */
export const sampledPlaces = ({ messages }: Conversation) =>
  messages.flatMap(({ role }, place) =>
    role === 'assistant' && place && messages[place - 1]?.role !== role ? place : [],
  );

export const hasReasoning = ({ messages }: Conversation) => messages.some(({ reasoning }) => reasoning);

export const upTo = (conversation: Conversation, end: number): Conversation => ({
  ...conversation,
  messages: conversation.messages.slice(0, end),
});
