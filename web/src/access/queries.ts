import { queryOptions } from "@tanstack/react-query";
import { api, unwrap } from "../api/client";

export const usersQuery = queryOptions({
  queryKey: ["users"],
  queryFn: () => unwrap(api.GET("/api/v1/users")),
});
export const groupsQuery = queryOptions({
  queryKey: ["groups"],
  queryFn: () => unwrap(api.GET("/api/v1/groups")),
});
/** Everything on which the user holds a level. */
export const heldQuery = queryOptions({
  queryKey: ["held"],
  queryFn: () => unwrap(api.GET("/api/v1/resources")),
});
