import { Check, Copy, type LucideIcon } from "lucide-react";
import { type ComponentProps, useEffect, useState } from "react";

export interface ButtonProps extends ComponentProps<"button"> {
  variant?: "plain" | "primary" | "ghost" | "danger";
  small?: boolean;
  icon?: LucideIcon;
  /** The name of a button that shows only an icon. */
  label?: string;
  busy?: boolean;
}

export function Button(props: ButtonProps) {
  const { variant = "plain", small, icon: Icon, label, busy, disabled, className, children, ...rest } = props;
  const classes = ["button", variant, small && "small", !children && "icon-only", className];
  return (
    <button
      type="button"
      className={classes.filter(Boolean).join(" ")}
      aria-label={label}
      title={label}
      disabled={disabled || busy}
      {...rest}
    >
      {busy ? <span className="spinner" /> : Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}

export function CopyButton({
  text,
  label = "Copy",
  children,
}: {
  text: string;
  label?: string;
  children?: string;
}) {
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    if (!isCopied) return;
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [isCopied]);
  return (
    <Button
      small
      variant={children ? "plain" : "ghost"}
      icon={isCopied ? Check : Copy}
      label={children ? undefined : isCopied ? "Copied" : label}
      onClick={() => copy(text).then(() => setCopied(true))}
    >
      {children}
    </Button>
  );
}

async function copy(text: string) {
  if (window.isSecureContext) return navigator.clipboard.writeText(text);
  // A page served over plain HTTP on a private network has no clipboard API.
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}
