/** Markdown that an agent or a user wrote. HTML stays text, and nothing is fetched until a link is clicked. */

import type { Parent, PhrasingContent } from "mdast";
import { createContext, memo, type ReactNode, use, useDeferredValue } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Code } from "../ui/Code";
import { Boundary } from "../ui/States";
import "./chat.css";

// Parsing more than this, or deeper nesting, would freeze the page.
const MAX_CHARS = 100_000;
const DEEP_NESTING = /(?:[>*+[-][ \t]?){400}/;
const INLINE_IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,/;
const CITATION = /\[\^?(\d{1,3}(?:, ?\d{1,3})*)\]/;

/** Draws the citation `[number]`. */
export const CitationContext = createContext<(number: number) => ReactNode>((number) => `[${number}]`);

export function SafeLink({ href = "", children }: { href?: string; children: ReactNode }) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function Citation({ children }: { children?: ReactNode }) {
  return use(CitationContext)(Number(children));
}

const COMPONENTS: Components = {
  a: ({ href, children }) => <SafeLink href={href}>{children}</SafeLink>,
  img: ({ src = "", alt }) =>
    INLINE_IMAGE.test(src) ? (
      <img src={src} alt={alt ?? ""} />
    ) : (
      <SafeLink href={src}>[Image{alt && `: ${alt}`}]</SafeLink>
    ),
  input: ({ checked }) => (checked ? "☑" : "☐"),
  pre: ({ node }) => {
    const code = node?.children[0];
    const text = code?.type === "element" ? code.children[0] : undefined;
    return <Code text={text?.type === "text" ? text.value.trimEnd() : ""} label="Copy code" />;
  },
  table: ({ children }) => (
    <div className="table-scroll" tabIndex={0}>
      <table className="table">{children}</table>
    </div>
  ),
  cite: Citation,
};

function markCitations(parent: Parent) {
  parent.children = parent.children.flatMap((node): Parent["children"] => {
    if ("children" in node && node.type !== "link") markCitations(node);
    if (node.type !== "text") return [node];
    return node.value.split(CITATION).flatMap((piece, index): PhrasingContent[] =>
      index % 2 === 0
        ? [{ type: "text", value: piece }]
        : piece.split(",").map((value) => ({
            type: "emphasis",
            data: { hName: "cite" },
            children: [{ type: "text", value }],
          })),
    );
  });
}

const PLUGINS = [remarkGfm, () => markCitations];

const Parsed = memo(({ text }: { text: string }) => {
  const plain = <p className="pre-wrap">{text}</p>;
  if (text.length > MAX_CHARS || DEEP_NESTING.test(text)) return plain;
  return (
    <Boundary fallback={plain}>
      {/* Every address goes through SafeLink or INLINE_IMAGE, which are stricter than the default. */}
      <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS} urlTransform={(url) => url}>
        {text}
      </ReactMarkdown>
    </Boundary>
  );
});

export function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown" dir="auto">
      <Parsed text={useDeferredValue(text)} />
    </div>
  );
}
