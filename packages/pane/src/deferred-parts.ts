// What the list and the chat paint without. `deferred.tsx` loads it.

export { Delete, Rename } from "./chat/chat-dialogs.tsx";
export { Fork } from "./chat/fork.tsx";
export { NewChat } from "./chat/new-chat.tsx";
export { RequestCard } from "./chat/request-card.tsx";
export { RescueNote } from "./chat/rescue-note.tsx";
export { ToolDetails } from "./chat/tool-details.tsx";
export { Search } from "./screens/search.tsx";
export { Setup } from "./screens/setup.tsx";
export { Shortcuts } from "./screens/shortcuts.tsx";
export { SignIn } from "./screens/sign-in.tsx";
export { SignOut } from "./screens/sign-out.tsx";
export { Usage } from "./screens/usage.tsx";
export { DiffCounts } from "./text/diff.tsx";
