import { select } from 'd3-selection';
import { zoom, zoomIdentity, type D3ZoomEvent } from 'd3-zoom';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { applyEdits, type Edit, type Stroke } from '../../choroid/correction.ts';
import type { Row } from '../../formats/csv.ts';
import { BoundaryLayer, VesselLayer } from './layers.tsx';
import type { LoadedFrame } from './frame-edit-state.ts';
import { createEdit, isBrush, type EditorSettings } from './tools.ts';
import { useKeyBindings } from './use-key-bindings.ts';

const MARGIN_PX = 16;

export function Viewer(props: { frame: LoadedFrame; row: Row; settings: EditorSettings; onEdit(edit: Edit): void }) {
  const { row, settings, onEdit } = props;
  const { image, correction } = props.frame;
  const { width, height } = correction.automatic;
  const viewportRef = useRef<HTMLDivElement>(null);
  const [viewTransform, setViewTransform] = useState(zoomIdentity);
  const [pointer, setPointer] = useState<Stroke[number]>();
  // A ref rather than state, since a fast stroke fires several pointer events between two renders.
  const strokeRef = useRef<Stroke | undefined>(undefined);
  const zoomBehavior = useMemo(
    () =>
      zoom<HTMLDivElement, unknown>()
        .scaleExtent([0.05, 40])
        .on('zoom', (event: D3ZoomEvent<HTMLDivElement, unknown>) => setViewTransform(event.transform)),
    [],
  );
  const isPanEvent = (event: MouseEvent) => settings.tool === 'pan' || event.button > 0 || event.shiftKey;
  zoomBehavior.filter((event) => event.type === 'wheel' || (event.type !== 'dblclick' && isPanEvent(event)));

  function fitToViewport(): void {
    const { clientWidth, clientHeight } = viewportRef.current!;
    const scale = Math.min((clientWidth - 2 * MARGIN_PX) / width, (clientHeight - 2 * MARGIN_PX) / height);
    const centredTransform = zoomIdentity.translate(
      (clientWidth - scale * width) / 2,
      (clientHeight - scale * height) / 2,
    );
    select(viewportRef.current!).call(zoomBehavior).call(zoomBehavior.transform, centredTransform.scale(scale));
  }
  const createZoomHandler = (factor: number) => () => select(viewportRef.current!).call(zoomBehavior.scaleBy, factor);
  // Frames of the same size keep the zoom transform, so that one region can be followed through a volume.
  useLayoutEffect(() => {
    fitToViewport();
    addEventListener('resize', fitToViewport);
    return () => removeEventListener('resize', fitToViewport);
  }, [width, height]);
  useLayoutEffect(() => void (strokeRef.current = undefined), [props.frame]);
  useKeyBindings({
    0: fitToViewport,
    '+': createZoomHandler(1.4),
    '=': createZoomHandler(1.4),
    '-': createZoomHandler(1 / 1.4),
    escape: () => finishStroke(false),
  });

  function trackPointer({ clientX, clientY }: PointerEvent): void {
    const { left, top } = viewportRef.current!.getBoundingClientRect();
    const point = viewTransform
      .invert([clientX - left, clientY - top])
      .map((value) => Math.round(100 * value) / 100) as Stroke[number];
    strokeRef.current?.push(point);
    setPointer(point);
  }
  function startStroke(event: PointerEvent): void {
    if (isPanEvent(event)) return;
    viewportRef.current!.setPointerCapture(event.pointerId);
    strokeRef.current = [];
    trackPointer(event);
  }
  function finishStroke(shouldCommit: boolean): void {
    const edit = shouldCommit && strokeRef.current && createEdit(settings, strokeRef.current, width);
    strokeRef.current = undefined;
    setPointer(undefined);
    if (edit) onEdit(edit);
  }

  const pendingEdit = strokeRef.current && createEdit(settings, strokeRef.current, width);
  const corrected = useMemo(
    () => applyEdits(pendingEdit ? { ...correction, edits: [...correction.edits, pendingEdit] } : correction),
    [correction, pendingEdit],
  );
  const automatic = settings.showAutomatic && correction.edits.length > 0 ? correction.automatic : undefined;
  const imageStyle = { transform: `translate(${viewTransform.x}px, ${viewTransform.y}px) scale(${viewTransform.k})` };
  return (
    <div class="viewer">
      <div
        ref={viewportRef}
        class={`frame ${settings.tool === 'pan' ? 'panning' : ''}`}
        onPointerDown={startStroke}
        onPointerMove={trackPointer}
        onPointerUp={() => finishStroke(true)}
        onPointerCancel={() => finishStroke(false)}
        onPointerLeave={() => setPointer(undefined)}
        onContextMenu={(event) => event.preventDefault()}
      >
        <div class="picture" style={imageStyle}>
          <img
            src={image.src}
            width={width}
            height={height}
            alt="B-scan"
            draggable={false}
            decoding="sync"
            style={{ filter: `brightness(${settings.brightness}) contrast(${settings.contrast})` }}
          />
          {(settings.showVessels || isBrush(settings.tool)) && <VesselLayer corrected={corrected} />}
        </div>
        <svg>
          <g transform={String(viewTransform)}>
            {(settings.showLines || pendingEdit) && (
              <BoundaryLayer {...{ corrected, automatic, row, settings }} unit={1 / viewTransform.k} />
            )}
            {pointer && isBrush(settings.tool) && (
              <circle cx={pointer[0]} cy={pointer[1]} r={settings.radius} stroke-width={1 / viewTransform.k} />
            )}
          </g>
        </svg>
      </div>
      <div class="bar zoom">
        <button title="Zoom out (-)" onClick={createZoomHandler(1 / 1.4)}>
          −
        </button>
        <button title="Fit (0)" onClick={fitToViewport}>
          {Math.round(100 * viewTransform.k)}%
        </button>
        <button title="Zoom in (+)" onClick={createZoomHandler(1.4)}>
          +
        </button>
      </div>
    </div>
  );
}
