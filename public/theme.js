// Runs before first paint, so that a saved theme never flashes the other one.
try {
  document.documentElement.dataset.theme = localStorage.getItem('tokenloupe.theme') ?? 'system';
} catch {
  // Storage is blocked; the system theme applies.
}
