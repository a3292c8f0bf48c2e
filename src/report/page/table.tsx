import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Cell, Row } from '../../formats/csv.ts';
import { compareNames } from '../../formats/name-order.ts';
import { formatCell } from './format.ts';
import { ROWS_PER_PAGE, Pager } from './components.tsx';

export interface Column<T> {
  title: string;
  class?: string;
  getValue(row: T): Cell | null;
  /** Overrides the default formatting of the value. */
  render?(row: T): ComponentChildren;
}

const isEmpty = (cell: Cell | null) => cell == null || cell === '';

/** Empty cells come last in either direction. */
function compareCells(a: Cell | null, b: Cell | null, direction: number): number {
  if (isEmpty(a) || isEmpty(b)) return Number(isEmpty(a)) - Number(isEmpty(b));
  return direction * (typeof a === 'number' ? a - Number(b) : compareNames(a!, String(b)));
}

export function Table<T>(props: { columns: Column<T>[]; rows: T[]; selectedRow?: T; onSelect?(row: T): void }) {
  const { rows, selectedRow, onSelect } = props;
  const [order, setOrder] = useState<{ title: string; direction: number }>();
  const [requestedPage, setPage] = useState(0);
  const page = requestedPage * ROWS_PER_PAGE < rows.length ? requestedPage : 0;
  const columns = props.columns.filter(({ getValue }) => rows.some((row) => !isEmpty(getValue(row))));
  const sortedRows = useMemo(() => {
    const getValue = columns.find(({ title }) => title === order?.title)?.getValue;
    return getValue ? rows.toSorted((a, b) => compareCells(getValue(a), getValue(b), order!.direction)) : rows;
  }, [rows, order]);
  const getColumnClass = (column: Column<T>) =>
    column.class ?? (rows.some((row) => typeof column.getValue(row) === 'number') ? 'number' : '');
  const classes = columns.map(getColumnClass);
  const toggleSort = (title: string) => {
    setOrder({ title, direction: order?.title === title ? -order.direction : 1 });
    setPage(0);
  };
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {columns.map(({ title }, index) => (
              <th key={title} class={classes[index]}>
                <button onClick={() => toggleSort(title)}>
                  {title}
                  {order?.title === title && (order.direction > 0 ? ' ▲' : ' ▼')}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {sortedRows.slice(page * ROWS_PER_PAGE, (page + 1) * ROWS_PER_PAGE).map((row) => (
            <tr
              tabIndex={onSelect && 0}
              aria-selected={onSelect && row === selectedRow}
              onFocus={() => onSelect?.(row)}
            >
              {columns.map(({ getValue, render }, index) => (
                <td class={classes[index]}>{render ? render(row) : formatCell(getValue(row))}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      <Pager page={page} count={rows.length} onPageChange={setPage} />
    </div>
  );
}

/** A column that has a matching `_sd` column is shown as mean ± SD. */
export function RowTable({ columns, rows }: { columns: string[]; rows: Row[] }) {
  const createColumn = (title: string): Column<Row> => ({
    title,
    getValue: (row) => row[title],
    render: (row) => [row[title], row[`${title}_sd`]].map(formatCell).filter(Boolean).join(' ± '),
  });
  return <Table columns={columns.map(createColumn)} rows={rows} />;
}
