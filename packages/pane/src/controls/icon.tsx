import type { ReactNode } from "react";

const ring = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";

/** Strokes on a grid of 24. */
const paths = {
  agent: "M5 9h14v10H5zM12 5v4M9.5 13.5v1M14.5 13.5v1M2 13v3M22 13v3",
  alert: `${ring}M12 8v5M12 16v.01`,
  back: "M15 5l-7 7 7 7",
  bell: "M4 17h16l-2-3v-4a6 6 0 0 0-12 0v4zM10 20.5h4",
  chart: "M5 20v-8M12 20V4M19 20V9",
  check: "M5 12.5l4.5 4.5L19 7",
  chevron: "M9 6l6 6-6 6",
  circle: ring,
  clock: `${ring}M12 7.5V12l3 2`,
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  done: `${ring}M8.5 12.3l2.5 2.5 4.5-5`,
  down: "M12 5v14M6 13l6 6 6-6",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  file: "M6 3h8l5 5v13H6zM13.5 3v5.5H19",
  fork: "M7 4v16M17 4v3c0 5-10 3-10 9M14 6l3-3 3 3",
  globe: `${ring}M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18`,

  image: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 4M15.5 9v.01",
  import: "M12 4v11M7.5 10.5L12 15l4.5-4.5M5 20h14",
  keys: "M3 6h18v12H3zM7 10v.01M12 10v.01M17 10v.01M8 14.5h8",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  machine: "M4 5h16v11H4zM9 20h6M12 16v4",
  moon: "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10",
  more: "M4.5 12h1M11.5 12h1M18.5 12h1",
  offline: "M8 7.5A6 6 0 0 1 18 11a4 4 0 0 1 3 6M16 19H7a4.5 4.5 0 0 1-1.5-8.7M4 4l16 16",
  pin: "M9 3h6v7l3 4H6l3-4zM12 14v7",
  plus: "M12 5v14M5 12h14",
  rescued: `${ring}M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8M5.7 5.7l3.4 3.4M18.3 5.7l-3.4 3.4M5.7 18.3l3.4-3.4M18.3 18.3l-3.4-3.4`,
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13M15.5 15.5L20 20",
  shield: "M12 3l7.5 3v6c0 4.5-3.5 7.5-7.5 9-4-1.5-7.5-4.5-7.5-9V6z",
  stop: "M8 8h8v8H8z",
  terminal: "M5 7l5 5-5 5M13 17h6",
  thought: "M9 17v-2a6.2 6.2 0 1 1 6 0v2zM10 21h4",
  tool: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM12 12v.01",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  up: "M12 19V5M6 11l6-6 6 6",
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

export function IconButton(props: { icon: IconName; label: string; onClick: () => void }): ReactNode {
  return (
    <button type="button" className="icon-button" aria-label={props.label} title={props.label} onClick={props.onClick}>
      <Icon name={props.icon} />
    </button>
  );
}

export function Spinner({ label }: { label: string }): ReactNode {
  return <span className="spinner" role="img" aria-label={label} />;
}
