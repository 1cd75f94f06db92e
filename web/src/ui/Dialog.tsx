import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { type MouseEvent, type ReactNode, useId, useLayoutEffect, useRef, useState } from "react";
import { Button, type ButtonProps } from "./Button";
import { refresh } from "./mount";
import { ErrorNotice } from "./States";

interface DialogProps {
  title: string;
  onClose: () => void;
  wide?: boolean;
  /** It shows something that cannot be shown again. */
  isOnlyChance?: boolean;
  children?: ReactNode;
}

/** Open for as long as it is rendered. A click outside closes it, unless something would be lost. */
export function Dialog({ title, onClose, wide, isOnlyChance, children }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  const isEdited = useRef(false);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input:not([readonly], [type=checkbox]), textarea, select")?.focus();
    // Closing, unlike removing, gives the focus back to the button that opened it.
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={ref}
      className={wide ? "dialog wide" : "dialog"}
      aria-labelledby={id}
      onCancel={(event) => event.target === ref.current && onClose()}
      onChange={() => {
        isEdited.current = true;
      }}
      onMouseDown={(event) => {
        if (isOnlyChance || isEdited.current || !isOnBackdrop(event)) return;
        // Otherwise the press would take the focus from the button that gets it back.
        event.preventDefault();
        onClose();
      }}
    >
      <div className="dialog-head">
        <h2 id={id}>{title}</h2>
        <Button variant="ghost" small icon={X} label="Close" onClick={onClose} />
      </div>
      <div className="stack">{children}</div>
    </dialog>
  );
}

/** The backdrop's events go to the dialog, as do those of its own padding. */
function isOnBackdrop({ target, currentTarget, clientX, clientY }: MouseEvent): boolean {
  const { left, right, top, bottom } = currentTarget.getBoundingClientRect();
  return target === currentTarget && (clientX < left || clientX > right || clientY < top || clientY > bottom);
}

interface FormDialogProps<T> extends DialogProps {
  /** The words on the submit button. */
  action: string;
  danger?: boolean;
  onSubmit: (form: FormData) => Promise<T>;
  onDone?: (result: T) => void;
}

/** A form or a confirmation. It shows a refusal in place; on success it refreshes the page's data and closes. */
export function FormDialog<T>({ action, danger, onSubmit, onDone, children, ...dialog }: FormDialogProps<T>) {
  const change = useMutation({
    mutationFn: onSubmit,
    onSuccess: (result) => {
      dialog.onClose();
      onDone?.(result);
      refresh();
    },
  });
  return (
    <Dialog {...dialog}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          change.mutate(new FormData(event.currentTarget));
        }}
      >
        {children}
        <ErrorNotice error={change.error} />
        <div className="row end">
          <Button onClick={dialog.onClose}>Cancel</Button>
          <Button type="submit" variant={danger ? "danger" : "primary"} busy={change.isPending}>
            {action}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

/** A button, and the `FormDialog` that it opens. By default the button has the words of `action`. */
export function FormButton<T>({
  button,
  ...dialog
}: Omit<FormDialogProps<T>, "onClose"> & { button?: ButtonProps }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button {...button} onClick={() => setOpen(true)}>
        {button?.label ? undefined : (button?.children ?? dialog.action)}
      </Button>
      {isOpen && <FormDialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}

export function textIn(form: FormData, name: string): string {
  return String(form.get(name) ?? "").trim();
}
