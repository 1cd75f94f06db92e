import type { Endpoint } from "../endpoints/queries";
import { Select } from "../ui/Field";

export interface Target {
  endpoint: Endpoint;
  /** Empty lets the endpoint's traffic decide. */
  version: string;
}

export interface PickerProps {
  target: Target;
  endpoints: Endpoint[];
  onTarget: (endpoint: string, version: string) => void;
}

export function TargetPicker({ target: { endpoint, version }, endpoints, onTarget }: PickerProps) {
  return (
    <div className="lane-head">
      <Select
        label="Endpoint"
        hideLabel
        value={endpoint.name}
        onChange={(event) => onTarget(event.target.value, "")}
      >
        {endpoints.map(({ name }) => (
          <option key={name}>{name}</option>
        ))}
      </Select>
      <Select
        label="Version"
        hideLabel
        value={version}
        onChange={(event) => onTarget(endpoint.name, event.target.value)}
      >
        <option value="">Live traffic</option>
        {endpoint.versions.toReversed().map((one) => (
          <option key={one.name} value={one.name} disabled={one.state !== "ready"}>
            {one.name} ({one.state === "ready" ? `${one.traffic}%` : one.state})
          </option>
        ))}
      </Select>
    </div>
  );
}
