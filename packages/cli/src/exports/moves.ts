export { type JournalHost, type MoveOptions, moveSession } from "#journal";
