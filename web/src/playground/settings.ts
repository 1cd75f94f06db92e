/** What the user may add to each request, as typed, and the fields that it makes. */

import { messageOf } from "../api/client";
import { isObject, type Json } from "../api/json";

export const ORIGIN_HEADER = { "x-roadstead-origin": "playground" };

export const NO_SETTINGS = {
  custom_inputs: "",
  instructions: "",
  temperature: "",
  max_output_tokens: "",
  others: "",
};

export type Settings = typeof NO_SETTINGS;
export type Problems = Partial<Settings>;

const OWN_FIELDS = ["input", "messages", "stream", "context", "databricks_options"];

const READERS: Record<keyof Settings, (text: string) => Json> = {
  others(text) {
    const fields = parseObject(text);
    const taken = OWN_FIELDS.find((name) => name in fields);
    if (taken) throw new Error(`The playground sets "${taken}" itself.`);
    return fields;
  },
  custom_inputs: (text) => ({ custom_inputs: parseObject(text) }),
  instructions: (instructions) => ({ instructions }),
  temperature(text) {
    if (!/^\d*\.?\d+$/.test(text)) throw new Error("Give a number, such as 0.7.");
    return { temperature: Number(text) };
  },
  max_output_tokens(text) {
    if (!/^[1-9]\d{0,8}$/.test(text)) throw new Error("Give a whole number above 0.");
    return { max_output_tokens: Number(text) };
  },
};

export function fieldsOf(settings: Settings): { fields: Json; problems: Problems } {
  const fields: Json = {};
  const problems: Problems = {};
  for (const name of Object.keys(READERS) as (keyof Settings)[]) {
    const text = settings[name].trim();
    try {
      if (text) Object.assign(fields, READERS[name](text));
    } catch (error) {
      problems[name] = messageOf(error);
    }
  }
  return { fields, problems };
}

function parseObject(text: string): Json {
  const parsed = JSON.parse(text, (key, value) => {
    if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      throw new Error(`A browser would round the number in "${key}". Put it in quotes.`);
    }
    return value;
  });
  if (!isObject(parsed)) throw new Error('Give a JSON object, such as {"k": 3}.');
  return parsed;
}
