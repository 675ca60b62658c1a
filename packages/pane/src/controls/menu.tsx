import { type KeyboardEvent, type ReactNode, type ToggleEvent, useId, useRef } from "react";
import { Icon, type IconName } from "./icon.tsx";

interface MenuItem {
  icon: IconName;
  label: string;
  danger?: boolean;
  run: () => unknown;
}

/** Has the up and down arrows move the focus among the elements under `event`'s target that match `selector`. */
export function moveFocus(event: KeyboardEvent<HTMLElement>, selector: string): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step === undefined || event.altKey) return;
  event.preventDefault();
  const all = [...event.currentTarget.querySelectorAll<HTMLElement>(selector)];
  all.at((all.findIndex((each) => each.matches(":focus")) + step) % all.length)?.focus();
}

/** A button with a menu under it. Items that are `false` are left out. */
export function Menu({ label, items }: { label: string; items: (MenuItem | false)[] }): ReactNode {
  const id = useId();
  const button = useRef<HTMLButtonElement>(null);
  const menu = useRef<HTMLDivElement>(null);
  const place = ({ currentTarget }: ToggleEvent<HTMLElement>): void => {
    const { bottom = 0, right = 0 } = button.current?.getBoundingClientRect() ?? {};
    currentTarget.style.inset = `${bottom + 4}px ${innerWidth - right}px auto auto`;
  };
  return (
    <>
      <button
        ref={button}
        type="button"
        className="icon-button"
        aria-label={label}
        aria-haspopup="menu"
        popoverTarget={id}
      >
        <Icon name="more" />
      </button>
      <div
        ref={menu}
        id={id}
        className="menu"
        role="menu"
        aria-label={label}
        popover="auto"
        onBeforeToggle={place}
        onToggle={(event) => event.newState === "open" && event.currentTarget.querySelector("button")?.focus()}
        onKeyDown={(event) => moveFocus(event, "button")}
      >
        {items.map(
          (item) =>
            item && (
              <button
                key={item.label}
                type="button"
                role="menuitem"
                className={item.danger ? "danger" : undefined}
                onClick={() => {
                  menu.current?.hidePopover();
                  item.run();
                }}
              >
                <Icon name={item.icon} />
                {item.label}
              </button>
            ),
        )}
      </div>
    </>
  );
}
