import { Ban, CalendarClock, ExternalLink, RefreshCw } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, unwrap } from "../../api/client";
import { Button, CopyButton } from "../../ui/Button";
import { FormDialog, textIn } from "../../ui/Dialog";
import { TextField } from "../../ui/Field";
import { formatTime } from "../../ui/format";
import { Badge, Card } from "../../ui/Layout";
import { Notice } from "../../ui/States";
import { changeReview } from "./queries";

const LINK = "/api/v1/endpoints/{name}/review/link";

export function SharedLink({ url, label }: { url: string; label: string }) {
  return (
    <div className="row review-link">
      <TextField
        label={label}
        hideLabel
        readOnly
        className="mono"
        value={url}
        onFocus={(event) => event.target.select()}
      />
      <CopyButton text={url}>Copy link</CopyButton>
      <a className="button small" href={url} target="_blank" rel="noreferrer">
        <ExternalLink aria-hidden /> Open
      </a>
    </div>
  );
}

export function LinkCard({ name, review }: { name: string; review: Schemas["ReviewOverview"] }) {
  const [dialog, setDialog] = useState<"end" | "replace" | "revoke">();
  const { url, link_expires_at: end } = review;
  const params = { path: { name } };
  const onClose = () => setDialog(undefined);
  const setEnd = (typed: string) =>
    changeReview(name, { link_expires_at: typed ? new Date(typed).getTime() : null });
  return (
    <Card
      title="Review link"
      description={
        review.needs_sign_in ? undefined : "Anyone who has it can chat with the agent and rate its answers."
      }
      actions={
        url ? (
          <>
            <Button icon={CalendarClock} onClick={() => setDialog("end")}>
              End date
            </Button>
            <Button icon={RefreshCw} onClick={() => setDialog("replace")}>
              Replace
            </Button>
            <Button icon={Ban} onClick={() => setDialog("revoke")}>
              Revoke
            </Button>
          </>
        ) : (
          <Button variant="primary" onClick={() => setDialog("replace")}>
            Make a new link
          </Button>
        )
      }
    >
      {url && <SharedLink url={url} label="Review link" />}
      <p className="row muted">
        <Badge dot tone={url && !review.has_expired ? "good" : "bad"}>
          {url ? (review.has_expired ? "Ended" : "Active") : "Revoked"}
        </Badge>
        {!url ? "No guest can enter." : end === null ? "No end date." : `End date: ${formatTime(end)}`}
      </p>
      {review.needs_sign_in && (
        <Notice>This agent acts for its callers, so reviewers must sign in and hold CAN_QUERY on it.</Notice>
      )}
      {dialog === "end" && (
        <FormDialog
          title="When does the link end?"
          action="Save"
          onClose={onClose}
          onSubmit={(form) => setEnd(textIn(form, "end"))}
        >
          <TextField
            label="End date"
            name="end"
            type="datetime-local"
            hint="In your time zone. Leave it empty for no end."
            defaultValue={end === null ? "" : localMinute(end)}
          />
        </FormDialog>
      )}
      {dialog === "replace" && (
        <FormDialog
          title="Make a new link?"
          action="Make the link"
          onClose={onClose}
          onSubmit={() => unwrap(api.POST(LINK, { params }))}
        >
          <p>
            Earlier links, those of queues too, stop working, and their guests lose access. Their ratings
            stay.
          </p>
        </FormDialog>
      )}
      {dialog === "revoke" && (
        <FormDialog
          danger
          title="Revoke the link?"
          action="Revoke the link"
          onClose={onClose}
          onSubmit={() => unwrap(api.DELETE(LINK, { params }))}
        >
          <p>Every guest loses access at once. Their ratings stay.</p>
        </FormDialog>
      )}
    </Card>
  );
}

function localMinute(moment: number): string {
  return new Date(moment - new Date(moment).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
