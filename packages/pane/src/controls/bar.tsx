import type { ReactNode } from "react";
import { hrefOf } from "../state/route.ts";
import { Icon } from "./icon.tsx";

/** The top of a screen. On a phone it leads back to the list. */
export function Bar({ title, about, children }: { title: string; about?: string; children?: ReactNode }): ReactNode {
  return (
    <header className="bar">
      <a className="icon-button back" href={hrefOf({ screen: "home" })} aria-label="All chats">
        <Icon name="back" />
      </a>
      <div className="bar-title">
        <h1>{title}</h1>
        {about && <p>{about}</p>}
      </div>
      {children}
    </header>
  );
}
