import { useEffect, useEffectEvent } from "react";

const TYPED_IN = "textarea, input:not([type=radio])";

/** Single keys as commands, except while text is being typed or a dialog is open. */
export function useKeys(commands: Record<string, () => void>) {
  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    const command = commands[event.key.toLowerCase()];
    if (!command || event.ctrlKey || event.metaKey || event.altKey) return;
    if ((event.target as Element).matches(TYPED_IN) || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    command();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKeyDown(event);
    document.addEventListener("keydown", listener);
    return () => document.removeEventListener("keydown", listener);
  }, []);
}
