import type { ComponentChildren } from 'preact';
import { clamp } from '../../imaging/plane.ts';
import type { FrameEditState } from './frame-edit-state.ts';
import { isBrush, LAYERS, BOUNDARY_BUTTONS, TOOLS, type EditorSettings } from './tools.ts';
import { useKeyBindings } from './use-key-bindings.ts';

interface SettingsProps {
  settings: EditorSettings;
  onChange(settings: Partial<EditorSettings>): void;
}

const MAX_BRUSH_RADIUS = 30;

/** A button that the key `shortcut` also activates. */
export function ShortcutButton(props: {
  shortcut: string;
  isPressed?: boolean;
  class?: string;
  disabled?: boolean;
  onPress(): void;
  children: ComponentChildren;
}) {
  useKeyBindings(props.disabled ? {} : { [props.shortcut]: props.onPress });
  return (
    <button class={props.class} aria-pressed={props.isPressed} disabled={props.disabled} onClick={props.onPress}>
      {props.children} <kbd>{props.shortcut}</kbd>
    </button>
  );
}

function Slider({
  label,
  name,
  range: [min, max, step],
  settings,
  onChange,
}: SettingsProps & { label: string; name: 'radius' | 'brightness' | 'contrast'; range: number[] }) {
  return (
    <label class="bar muted">
      {label}
      <input
        type="range"
        {...{ min, max, step }}
        value={settings[name]}
        onInput={(event) => onChange({ [name]: event.currentTarget.valueAsNumber })}
      />
    </label>
  );
}

const getTypedEntries = <T extends object>(table: T) => Object.entries(table) as [keyof T & string, T[keyof T]][];

export function Toolbar({ settings, onChange }: SettingsProps) {
  const isBoundaryTool = ['line', 'absent', 'unclear'].includes(settings.tool);
  return (
    <div class="bar toolbar">
      <div class="group">
        {getTypedEntries(TOOLS).map(([tool, { label, key }]) => (
          <ShortcutButton shortcut={key} isPressed={settings.tool === tool} onPress={() => onChange({ tool })}>
            {label}
          </ShortcutButton>
        ))}
      </div>
      <div class="group">
        {getTypedEntries(BOUNDARY_BUTTONS).map(([boundary, { label, key }]) => (
          <ShortcutButton
            shortcut={key}
            isPressed={isBoundaryTool && settings.boundary === boundary}
            onPress={() => onChange({ boundary, tool: isBoundaryTool ? settings.tool : 'line' })}
          >
            <i class={boundary} /> {label}
          </ShortcutButton>
        ))}
      </div>
    </div>
  );
}

export function ViewBar({ editState, ...props }: SettingsProps & { editState?: FrameEditState }) {
  const { settings, onChange } = props;
  const createResizeHandler = (step: number) => () =>
    onChange({ radius: clamp(settings.radius + step, 1, MAX_BRUSH_RADIUS) });
  const undo = () => editState?.undo();
  const redo = () => editState?.redo();
  useKeyBindings({
    'ctrl+z': undo,
    'ctrl+shift+z': redo,
    'ctrl+y': redo,
    '[': createResizeHandler(-1),
    ']': createResizeHandler(1),
  });
  return (
    <div>
      <div class="bar hint">
        {isBrush(settings.tool) && (
          <>
            <Slider label="Brush" name="radius" range={[1, MAX_BRUSH_RADIUS, 1]} {...props} />
            <button onClick={() => editState?.addEdit({ kind: 'rest-is-stroma' })}>The rest is stroma</button>
          </>
        )}
        <span>{TOOLS[settings.tool].hint}</span>
        {!isBrush(settings.tool) && (
          <span class="muted">Wheel zooms, Shift-drag pans. Bars under the scan mark withheld lines.</span>
        )}
      </div>
      <div class="bar toolbar">
        <div class="group">
          {getTypedEntries(LAYERS).map(([layer, { label, key }]) => (
            <ShortcutButton
              shortcut={key}
              isPressed={settings[layer]}
              onPress={() => onChange({ [layer]: !settings[layer] })}
            >
              {label}
            </ShortcutButton>
          ))}
        </div>
        <Slider label="Brightness" name="brightness" range={[0.5, 3, 0.05]} {...props} />
        <Slider label="Contrast" name="contrast" range={[0.5, 3, 0.05]} {...props} />
        <div class="group last">
          <button title="Ctrl+Z" disabled={!editState?.canUndo} onClick={undo}>
            Undo
          </button>
          <button title="Ctrl+Shift+Z" disabled={!editState?.canRedo} onClick={redo}>
            Redo
          </button>
        </div>
      </div>
    </div>
  );
}
