/** A call of an endpoint, as code to paste. The token comes from the environment. */

import { useMemo, useState } from "react";
import { isObject, type Json } from "../api/json";
import { Code } from "../ui/Code";
import { Segmented } from "../ui/Tabs";

const LANGUAGES = { curl: "curl", python: "Python" };

export function CallCode({ path, body }: { path: string; body: Json }) {
  const [language, setLanguage] = useState<keyof typeof LANGUAGES>("curl");
  const text = useMemo(
    () => (language === "curl" ? curl : python)(location.origin + path, body),
    [language, path, body],
  );
  return (
    <>
      <Segmented label="Language" options={LANGUAGES} value={language} onChange={setLanguage} />
      <Code wrap text={text} label={`Copy as ${LANGUAGES[language]}`} />
    </>
  );
}

/** The shell expands nothing in a quoted here-document, and sets it no size limit. No line of JSON is `EOF`. */
function curl(url: string, body: Json): string {
  return `curl '${url}' \\
  -H "Authorization: Bearer $ROADSTEAD_TOKEN" \\
  -H 'Content-Type: application/json' \\
  --data-binary @- <<'EOF'
${JSON.stringify(body, null, 2)}
EOF
`;
}

function python(url: string, body: Json): string {
  return `import os

import requests

reply = requests.post(
    ${JSON.stringify(url)},
    headers={"Authorization": f"Bearer {os.environ['ROADSTEAD_TOKEN']}"},
    json=${literal(body, "    ")},
)
reply.raise_for_status()
print(reply.json())
`;
}

function literal(value: unknown, indent: string): string {
  const inner = `${indent}    `;
  const lines = (entries: string[]) =>
    entries.length ? `\n${entries.map((entry) => `${inner}${entry},\n`).join("")}${indent}` : "";
  if (Array.isArray(value)) return `[${lines(value.map((entry) => literal(entry, inner)))}]`;
  if (isObject(value)) {
    const fields = Object.entries(value).filter(([, entry]) => entry !== undefined);
    return `{${lines(fields.map(([key, entry]) => `${JSON.stringify(key)}: ${literal(entry, inner)}`))}}`;
  }
  if (typeof value === "boolean") return value ? "True" : "False";
  return value == null ? "None" : JSON.stringify(value);
}
