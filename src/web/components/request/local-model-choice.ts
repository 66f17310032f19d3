import { create } from 'zustand';
import { currentUrl } from '../../data/url';
import { runCommand } from '../commands/handlers';

/** Whether the playground shows the dialog that starts a local model. Other places can ask for it before it mounts. */
export const useChoosingLocalModel = create(() => false);

export function chooseLocalModel(): void {
  useChoosingLocalModel.setState(true);
  if (currentUrl().page !== 'playground') runCommand('goToPlayground');
}
