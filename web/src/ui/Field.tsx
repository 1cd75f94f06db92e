import { type ComponentProps, type ReactNode, useId } from "react";

interface Labelled {
  label: string;
  /** Keeps the label for screen readers only. */
  hideLabel?: boolean;
  hint?: ReactNode;
  error?: string;
}

interface Wiring {
  id: string;
  "aria-describedby"?: string;
  "aria-invalid"?: true;
}

function Field({
  label,
  hideLabel,
  hint,
  error,
  control,
}: Labelled & { control: (wiring: Wiring) => ReactNode }) {
  const id = useId();
  const note = error || hint;
  return (
    <div className="field">
      <label htmlFor={id} className={hideLabel ? "visually-hidden" : undefined}>
        {label}
      </label>
      {control({
        id,
        "aria-describedby": note ? `${id}-note` : undefined,
        "aria-invalid": error ? true : undefined,
      })}
      {note && (
        <p id={`${id}-note`} className={error ? "field-error" : "field-hint"}>
          {note}
        </p>
      )}
    </div>
  );
}

export function TextField({ label, hideLabel, hint, error, ...rest }: Labelled & ComponentProps<"input">) {
  return (
    <Field {...{ label, hideLabel, hint, error }} control={(wiring) => <input {...wiring} {...rest} />} />
  );
}

export function TextArea({ label, hideLabel, hint, error, ...rest }: Labelled & ComponentProps<"textarea">) {
  return (
    <Field
      {...{ label, hideLabel, hint, error }}
      control={(wiring) => <textarea rows={3} {...wiring} {...rest} />}
    />
  );
}

export function Select({ label, hideLabel, hint, error, ...rest }: Labelled & ComponentProps<"select">) {
  return (
    <Field {...{ label, hideLabel, hint, error }} control={(wiring) => <select {...wiring} {...rest} />} />
  );
}

export function Checkbox({ label, ...rest }: { label: ReactNode } & ComponentProps<"input">) {
  return (
    <label className="checkbox">
      <input type="checkbox" {...rest} />
      {label}
    </label>
  );
}
