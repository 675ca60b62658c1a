import { isNativeAccelerationEnabled } from "msgpackr";
import { expect, test, vi } from "vitest";
import { deflate } from "#zlib";
import * as browser from "../../packages/core/src/encoding/zlib.browser.ts";
import { testCodec } from "./codec.ts";

vi.hoisted(() => vi.stubEnv("MSGPACKR_NATIVE_ACCELERATION_DISABLED", "true"));
vi.mock("#zlib", () => import("../../packages/core/src/encoding/zlib.browser.ts"));

test("these run as in a browser: on fflate, and without msgpackr's native part", () => {
  expect([isNativeAccelerationEnabled, deflate]).toEqual([false, browser.deflate]);
});
testCodec();
