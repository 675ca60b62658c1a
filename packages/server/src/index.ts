export * from "./access.ts";
export * from "./router.ts";
export * from "./serve.ts";
export * from "./socket/connection.ts";
export * from "./token.ts";
