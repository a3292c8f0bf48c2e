import { useLayoutEffect } from 'preact/hooks';

/** `actions` is keyed by lower-case key name, prefixed by `ctrl+` or `ctrl+shift+` when Ctrl or Command is held. */
export function useKeyBindings(actions: Record<string, () => void>): void {
  useLayoutEffect(() => {
    function handleKeyDown(event: KeyboardEvent): void {
      const { key, ctrlKey, metaKey, shiftKey, altKey, target } = event;
      if (altKey || (target as Element).matches('input[type=search]')) return;
      const action = actions[(ctrlKey || metaKey ? `ctrl+${shiftKey ? 'shift+' : ''}` : '') + key.toLowerCase()];
      if (!action) return;
      event.preventDefault();
      action();
    }
    addEventListener('keydown', handleKeyDown);
    return () => removeEventListener('keydown', handleKeyDown);
  });
}
