export * from "./access.ts";
export * from "./kept.ts";
export { type Message, type Messages, type MessagesOptions, readMessages } from "./messages.ts";
export * from "./retention.ts";
export * from "./router.ts";
export * from "./serve.ts";
export * from "./socket/connection.ts";
export * from "./token.ts";
export * from "./tokens.ts";
