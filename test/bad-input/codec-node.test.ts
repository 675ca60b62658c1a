import { isNativeAccelerationEnabled } from "msgpackr";
import { expect, test } from "vitest";
import { testCodec } from "./codec.ts";

test("these run with msgpackr's native part", () => expect(isNativeAccelerationEnabled).toBe(true));
testCodec();
