import { textIn } from "../../ui/Dialog";
import { Checkbox, TextField } from "../../ui/Field";
import { isGuest, ReviewerName } from "../ReviewerName";
import { useOverview } from "./queries";

/** Fields for a form, which `assigneesIn` reads. */
export function AssigneeFields({ name, assigned = [] }: { name: string; assigned?: string[] }) {
  const present = useOverview(name).data?.guests.map((guest) => guest.name) ?? [];
  const guests = [...new Set([...assigned.filter(isGuest), ...present])];
  return (
    <>
      <TextField
        label="Users and groups"
        name="members"
        hint="Separate names with commas. They need CAN_QUERY. Anyone with CAN_REVIEW has every queue."
        defaultValue={assigned.filter((one) => !isGuest(one)).join(", ")}
      />
      {guests.length > 0 && (
        <fieldset>
          <legend>Guests</legend>
          <div className="row review-guests">
            {guests.map((guest) => (
              <Checkbox
                key={guest}
                name="guests"
                value={guest}
                defaultChecked={assigned.includes(guest)}
                label={<ReviewerName name={guest} />}
              />
            ))}
          </div>
        </fieldset>
      )}
    </>
  );
}

export function assigneesIn(form: FormData): string[] {
  const members = textIn(form, "members").split(/[\s,]+/);
  return [...members.filter(Boolean), ...form.getAll("guests").map(String)];
}
