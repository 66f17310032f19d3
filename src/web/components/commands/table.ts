export interface Command {
  title: string;
  group:
    | 'General'
    | 'Rollouts'
    | 'Notes'
    | 'Views'
    | 'Tokens'
    | 'Graph'
    | 'Replay'
    | 'Requests'
    | 'Compare servers'
    | 'Template';
  /** A `KeyboardEvent.key`, with `Mod+` for Ctrl or ⌘, and `Shift+` before keys that are not characters. */
  key?: string;
}

/** Every command of the app. Keys, the palette, tooltips and the help all read this table. */
export const COMMANDS = {
  palette: { group: 'General', title: 'Show all commands', key: 'Mod+k' },
  help: { group: 'General', title: 'Show keyboard help', key: '?' },
  goToRuns: { group: 'General', title: 'Go to Runs', key: 'R' },
  goToTrace: { group: 'General', title: 'Go to Trace', key: 'T' },
  goToPlayground: { group: 'General', title: 'Go to Playground', key: 'P' },
  goToCompare: { group: 'General', title: 'Go to Compare servers', key: 'C' },
  goToTemplate: { group: 'General', title: 'Go to Template', key: 'M' },
  goToManual: { group: 'General', title: 'Go to Manual' },
  openFiles: { group: 'General', title: 'Open files', key: 'o' },
  openFolder: { group: 'General', title: 'Open a folder', key: 'O' },
  recordings: { group: 'General', title: 'Show recordings' },
  toggleNavigator: { group: 'General', title: 'Show or hide the left pane', key: '{' },
  toggleDetails: { group: 'General', title: 'Show or hide the details', key: '}' },
  lightTheme: { group: 'General', title: 'Theme: light' },
  darkTheme: { group: 'General', title: 'Theme: dark' },
  systemTheme: { group: 'General', title: 'Theme: follow the system' },

  nextRollout: { group: 'Rollouts', title: 'Next rollout', key: 'j' },
  previousRollout: { group: 'Rollouts', title: 'Previous rollout', key: 'k' },
  showGroup: { group: 'Rollouts', title: "Show the rollout's group", key: 'g' },
  filterRollouts: { group: 'Rollouts', title: 'Filter the rollouts', key: ':' },
  toggleCharts: { group: 'Rollouts', title: 'Show or hide the charts' },
  exportRollouts: { group: 'Rollouts', title: 'Export the rollouts' },
  exportRollout: { group: 'Rollouts', title: 'Export this rollout as an HTML page' },

  label: { group: 'Notes', title: 'Give the last label again, or take it off', key: 'x' },
  chooseLabel: { group: 'Notes', title: 'Label the rollout', key: 'X' },
  addNote: { group: 'Notes', title: 'Write a note on the selection', key: 'a' },
  undoMark: { group: 'Notes', title: 'Undo a label or note', key: 'u' },

  'view:tokens': { group: 'Views', title: 'Show tokens', key: '1' },
  'view:messages': { group: 'Views', title: 'Show messages', key: '2' },
  'view:forks': { group: 'Views', title: 'Show forks', key: '3' },
  'view:calls': { group: 'Views', title: 'Show calls', key: '4' },
  'view:raw': { group: 'Views', title: 'Show raw JSON', key: '5' },
  'view:wire': { group: 'Views', title: 'Show the wire', key: '6' },
  'view:diff': { group: 'Views', title: 'Show a diff', key: '7' },
  'view:replay': { group: 'Views', title: 'Show replay results', key: '8' },
  'view:findings': { group: 'Views', title: 'Show findings', key: '9' },
  'view:mismatch': { group: 'Views', title: 'Explain the mismatch' },
  toggleMarkdown: { group: 'Views', title: 'Render Markdown in messages', key: 'm' },

  nextToken: { group: 'Tokens', title: 'Next token', key: 'ArrowRight' },
  previousToken: { group: 'Tokens', title: 'Previous token', key: 'ArrowLeft' },
  lineDown: { group: 'Tokens', title: 'Line down', key: 'ArrowDown' },
  lineUp: { group: 'Tokens', title: 'Line up', key: 'ArrowUp' },
  extendRight: { group: 'Tokens', title: 'Extend the selection right', key: 'Shift+ArrowRight' },
  extendLeft: { group: 'Tokens', title: 'Extend the selection left', key: 'Shift+ArrowLeft' },
  firstToken: { group: 'Tokens', title: 'First token', key: 'Home' },
  lastToken: { group: 'Tokens', title: 'Last token', key: 'End' },
  deselect: { group: 'Tokens', title: 'Deselect', key: 'Escape' },
  find: { group: 'Tokens', title: 'Find', key: '/' },
  nextColour: { group: 'Tokens', title: 'Next colour metric', key: 'c' },
  toggleSpaces: { group: 'Tokens', title: 'Mark every space', key: 'w' },
  copyText: { group: 'Tokens', title: 'Copy the selection as text', key: 'y' },
  copyIds: { group: 'Tokens', title: 'Copy the selection as ids', key: 'Y' },
  chooseTokenizer: { group: 'Tokens', title: 'Choose a tokenizer' },

  nextBranch: { group: 'Graph', title: 'Next branch', key: ']' },
  previousBranch: { group: 'Graph', title: 'Previous branch', key: '[' },
  nextMessage: { group: 'Graph', title: 'Next message', key: '.' },
  previousMessage: { group: 'Graph', title: 'Previous message', key: ',' },
  nextFork: { group: 'Graph', title: 'Next fork', key: 'f' },
  previousFork: { group: 'Graph', title: 'Previous fork', key: 'F' },
  nextFinding: { group: 'Graph', title: 'Next finding', key: 'n' },
  previousFinding: { group: 'Graph', title: 'Previous finding', key: 'N' },
  zoomIn: { group: 'Graph', title: 'Zoom in', key: '+' },
  zoomOut: { group: 'Graph', title: 'Zoom out', key: '-' },
  zoomToFit: { group: 'Graph', title: 'Fit the whole trace', key: '0' },
  panLeft: { group: 'Graph', title: 'Pan left', key: '<' },
  panRight: { group: 'Graph', title: 'Pan right', key: '>' },

  branchHere: { group: 'Replay', title: 'Branch at this token', key: 'b' },
  resend: { group: 'Replay', title: 'Re-send to a server', key: 'r' },
  score: { group: 'Replay', title: 'Recompute logprobs on a server', key: 's' },
  openInPlayground: { group: 'Replay', title: 'Open in playground' },
  sendToCompare: { group: 'Replay', title: 'Open in Compare servers' },
  play: { group: 'Replay', title: 'Play back, or pause', key: 'p' },
  closePlayback: { group: 'Replay', title: 'Close playback', key: 'Escape' },
  stepToken: { group: 'Replay', title: 'Step a token on', key: 'l' },
  stepTokenBack: { group: 'Replay', title: 'Step a token back', key: 'h' },
  stepTurn: { group: 'Replay', title: 'Step a turn on', key: 'L' },
  stepTurnBack: { group: 'Replay', title: 'Step a turn back', key: 'H' },

  send: { group: 'Requests', title: 'Send', key: 'Mod+Enter' },
  stop: { group: 'Requests', title: 'Stop', key: 'Mod+.' },
  newConversation: { group: 'Requests', title: 'New conversation' },
  editUpstreams: { group: 'Requests', title: 'Add or edit servers' },
  localModel: { group: 'Requests', title: 'Run a local model' },

  addColumn: { group: 'Compare servers', title: 'Add a column' },
  saveComparison: { group: 'Compare servers', title: 'Save the comparison', key: 'Mod+s' },
  openComparison: { group: 'Compare servers', title: 'Open a comparison' },

  tryInTemplate: { group: 'Template', title: 'Try in a chat template' },
  compareTemplates: { group: 'Template', title: 'Compare with another template' },
} as const satisfies Record<string, Command>;

export type CommandId = keyof typeof COMMANDS;
export const COMMAND_LIST = Object.entries(COMMANDS) as [CommandId, Command][];

const KEY_NAMES: Record<string, string> = {
  Mod: /Mac|iPhone|iPad/.test(navigator.platform) ? '⌘' : 'Ctrl',
  ArrowLeft: '←',
  ArrowRight: '→',
  ArrowUp: '↑',
  ArrowDown: '↓',
  Escape: 'Esc',
};

export function keyLabel(id: CommandId): string | undefined {
  const { key }: Command = COMMANDS[id];
  if (!key || key.length === 1) return key?.replace(/[A-Z]/, 'Shift $&');
  return key
    .split('+')
    .map((part) => KEY_NAMES[part] ?? (part.length === 1 ? part.toUpperCase() : part))
    .join(' ');
}

export const tooltipOf = (id: CommandId) =>
  [COMMANDS[id].title, keyLabel(id) && `(${keyLabel(id)})`].filter(Boolean).join(' ');
