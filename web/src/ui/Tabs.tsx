import { useEffect, useRef } from "react";
import { NavLink } from "react-router";

export interface Tab {
  to: string;
  label: string;
  /** Current only at this very address, and not below it. */
  end?: boolean;
}

/** Tabs that each have an address. */
export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }) {
  const nav = useRef<HTMLElement>(null);
  // On a phone, the tab of a shared address may lie past the edge.
  useEffect(() => {
    nav.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, []);
  return (
    <nav ref={nav} className="tabs" aria-label={label}>
      {tabs.map((tab) => (
        <NavLink key={tab.to} to={tab.to} end={tab.end}>
          {tab.label}
        </NavLink>
      ))}
    </nav>
  );
}

interface SegmentedProps<T extends string> {
  label: string;
  /** Each value's label. */
  options: Record<T, string>;
  value: T;
  onChange: (value: T) => void;
}

/** One choice among a few, within a page. */
export function Segmented<T extends string>({ label, options, value, onChange }: SegmentedProps<T>) {
  return (
    <fieldset className="segmented" aria-label={label}>
      {(Object.keys(options) as T[]).map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {options[option]}
        </button>
      ))}
    </fieldset>
  );
}
