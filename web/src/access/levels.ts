import type { Schemas } from "../api/client";

export type Level = Schemas["Level"];

export const LEVELS: Record<Level, string> = {
  CAN_VIEW: "Can view",
  CAN_QUERY: "Can query",
  CAN_REVIEW: "Can review",
  CAN_MANAGE: "Can manage",
};
