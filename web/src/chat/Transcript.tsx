import { Paperclip } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { objectsOf, stringOf } from "../api/json";
import { Badge } from "../ui/Layout";
import { type Item, isMessage, textOf } from "./items";
import "./chat.css";

/** What the user sent in one turn. */
export function Question({ input }: { input: Item[] }) {
  return input.filter(isMessage).map((item, index) => (
    <div key={index} className="question stack tight">
      <p className="pre-wrap" dir="auto">
        {textOf(item)}
      </p>
      {objectsOf(item.content)
        .filter((part) => part.type === "input_file" || part.type === "input_image")
        .map((part, position) => (
          <Badge key={position}>
            <Paperclip aria-hidden />
            <span className="truncate">
              {stringOf(part.filename, part.type === "input_image" ? "Image" : "File")}
            </span>
          </Badge>
        ))}
    </div>
  ));
}

/** Fills a flex column. It follows a growing answer unless the reader has scrolled up, and again at each new turn. */
export function Transcript({
  turnCount,
  label = "Conversation",
  children,
}: {
  turnCount: number;
  label?: string;
  children: ReactNode;
}) {
  const box = useRef<HTMLDivElement>(null);
  const follows = useRef(true);
  const lastTop = useRef(0);
  useEffect(() => {
    const element = box.current as HTMLDivElement;
    follows.current = turnCount > 0;
    const observer = new ResizeObserver(() => follows.current && element.scrollTo(0, element.scrollHeight));
    observer.observe(element.firstElementChild as Element);
    return () => observer.disconnect();
  }, [turnCount]);
  return (
    <div
      ref={box}
      className="transcript"
      role="log"
      aria-label={label}
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        if (scrollHeight - scrollTop - clientHeight < 8) follows.current = true;
        else if (scrollTop < lastTop.current) follows.current = false;
        lastTop.current = scrollTop;
      }}
    >
      <div className="transcript-turns">{children}</div>
    </div>
  );
}
