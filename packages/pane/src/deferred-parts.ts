// What the first paint does without. `deferred.tsx` loads it.

export { Fork } from "./chat/fork.tsx";
export { NewChat } from "./chat/new-chat.tsx";
export { Search } from "./screens/search.tsx";
export { Setup } from "./screens/setup.tsx";
export { Usage } from "./screens/usage.tsx";
export { Diff, DiffCounts } from "./text/diff.tsx";
