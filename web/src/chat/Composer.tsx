import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import { type KeyboardEvent, useRef, useState } from "react";
import type { Json } from "../api/json";
import { Button } from "../ui/Button";
import { ErrorNotice } from "../ui/States";
import { type Item, userMessage } from "./items";
import "./chat.css";

// Base64 makes these a third larger, and a request may have 32 MiB.
const MAX_ATTACHED_MIB = 20;
// Safari ends the composition before it reports the Enter that ended it, and marks that key so.
const IME_KEY_CODE = 229;

interface ComposerProps {
  onSend: (input: Item[]) => void;
  onStop: () => void;
  isBusy: boolean;
  /** Keeps what is typed, but does not send it. */
  disabled?: boolean;
  canAttach?: boolean;
  placeholder?: string;
}

interface Attachment {
  file: File;
  part: Json;
}

export function Composer({
  onSend,
  onStop,
  isBusy,
  disabled,
  canAttach,
  placeholder = "Ask the agent…",
}: ComposerProps) {
  const [text, setText] = useState("");
  const [attached, setAttached] = useState<Attachment[]>([]);
  const [error, setError] = useState<unknown>();
  const field = useRef<HTMLTextAreaElement>(null);
  const canSend = !isBusy && !disabled && (text.trim() !== "" || attached.length > 0);

  function send() {
    if (!canSend) return;
    onSend([
      userMessage(
        text.trim(),
        attached.map((one) => one.part),
      ),
    ]);
    setText("");
    setAttached([]);
    setError(undefined);
    field.current?.focus();
  }

  function onKeyDown(event: KeyboardEvent) {
    const isComposing = event.nativeEvent.isComposing || event.keyCode === IME_KEY_CODE;
    if (event.key !== "Enter" || event.shiftKey || isComposing) return;
    event.preventDefault();
    send();
  }

  async function attach(files: File[]) {
    const bytes = [...files, ...attached.map((one) => one.file)].reduce((sum, file) => sum + file.size, 0);
    if (bytes > MAX_ATTACHED_MIB * 2 ** 20)
      throw new Error(`Attachments may have ${MAX_ATTACHED_MIB} MiB in all.`);
    const added = await Promise.all(files.map(read));
    setAttached((earlier) => [...earlier, ...added]);
    setError(undefined);
  }

  return (
    <div className="composer stack tight">
      <ErrorNotice error={error} />
      <div className="row">
        {attached.map((one, index) => (
          <Button
            key={index}
            small
            label={`Remove ${one.file.name}`}
            onClick={() => setAttached(attached.toSpliced(index, 1))}
          >
            <span className="truncate">{one.file.name}</span>
            <X aria-hidden />
          </Button>
        ))}
      </div>
      <div className="composer-box">
        {canAttach && <FilePicker onPick={(files) => attach(files).catch(setError)} />}
        <textarea
          ref={field}
          aria-label="Message"
          dir="auto"
          rows={1}
          placeholder={placeholder}
          value={text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={onKeyDown}
        />
        {isBusy ? (
          <Button icon={Square} label="Stop" onClick={onStop} />
        ) : (
          <Button variant="primary" icon={ArrowUp} label="Send" disabled={!canSend} onClick={send} />
        )}
      </div>
    </div>
  );
}

function FilePicker({ onPick }: { onPick: (files: File[]) => void }) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button variant="ghost" icon={Paperclip} label="Attach a file" onClick={() => input.current?.click()} />
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          onPick(Array.from(target.files ?? []));
          target.value = "";
        }}
      />
    </>
  );
}

function read(file: File): Promise<Attachment> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(reader.error);
    reader.onload = () => {
      const part = file.type.startsWith("image/")
        ? { type: "input_image", image_url: reader.result, detail: "auto" }
        : { type: "input_file", filename: file.name, file_data: reader.result };
      resolve({ file, part });
    };
    reader.readAsDataURL(file);
  });
}
