import { lazy } from 'react';
import type { Slots } from '../components/slots';
import { ReplayActions } from '../features/replay/ReplayActions';
import { lazyDialog, lazyView } from '../ui/feedback';

export const SLOTS: Slots = {
  ReplayActions,
  DiffView: lazyView(() => import('../features/replay/DiffView')),
  ResultsView: lazyView(() => import('../features/replay/ResultsView')),
  Playback: lazy(() => import('../features/replay/Playback')),
  BatchReplayDialog: lazyDialog(() => import('../features/replay/BatchReplayDialog')),
  ExportDialog: lazyDialog(() => import('../features/export/ExportDialog')),
  UpstreamsDialog: lazyDialog(() => import('../features/servers/UpstreamsDialog')),
  openInPlayground: async (call) => (await import('../features/playground/open-call')).openCall(call),
  openTemplates: async (dropped) => (await import('../features/template/open')).openDropped(dropped),
  sendToCompare: async (call) => (await import('../features/compare/open-call')).openCall(call),
};
