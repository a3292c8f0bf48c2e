import { plot, type PlotOptions } from '@observablehq/plot';
import { useLayoutEffect, useRef } from 'preact/hooks';

export function Plot({ options }: { options: PlotOptions }) {
  const containerRef = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const layout = { width: containerRef.current!.clientWidth, marginLeft: 52, marginTop: 26, marginBottom: 38 };
    containerRef.current!.replaceChildren(plot({ ...layout, style: { fontSize: '11px' }, ...options }));
  }, [options]);
  return <div ref={containerRef} />;
}
