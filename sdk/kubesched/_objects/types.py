# Generated from k8s.io/api v0.37.2 by sdk/schema/generate.py. Do not edit.
"""Lazy, read-only views of Pod, Node and every message they contain."""

from collections.abc import Mapping
from datetime import datetime
from typing import Final

from kubesched._objects import message as _fields
from kubesched._objects.message import (
    BOOL,
    INT,
    MESSAGE,
    STRING,
    Message,
    mapping,
    message,
    one,
    optional,
    pointer,
    repeated,
)
from kubesched._objects.quantity import Quantity
from kubesched._objects.repeated import Repeated
from kubesched._objects.scalars import int_or_string, json_text, quantity, timestamp


@message
class AWSElasticBlockStoreVolumeSource(Message):
    """A read-only view of Kubernetes' AWSElasticBlockStoreVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.awsElasticBlockStore
    """

    volume_id: Final[str] = one(1, STRING)
    fs_type: Final[str] = one(2, STRING)
    partition: Final[int] = one(3, INT)
    read_only: Final[bool] = one(4, BOOL)


@message
class AppArmorProfile(Message):
    """A read-only view of Kubernetes' AppArmorProfile.

    This command describes its fields:

        kubectl explain pod.spec.securityContext.appArmorProfile
    """

    type: Final[str] = one(1, STRING)
    localhost_profile: Final[str | None] = optional(2, STRING)


@message
class AttachedVolume(Message):
    """A read-only view of Kubernetes' AttachedVolume.

    This command describes its fields:

        kubectl explain node.status.volumesAttached
    """

    name: Final[str] = one(1, STRING)
    device_path: Final[str] = one(2, STRING)


@message
class AzureDiskVolumeSource(Message):
    """A read-only view of Kubernetes' AzureDiskVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.azureDisk
    """

    disk_name: Final[str] = one(1, STRING)
    disk_uri: Final[str] = one(2, STRING)
    caching_mode: Final[str | None] = optional(3, STRING)
    fs_type: Final[str | None] = optional(4, STRING)
    read_only: Final[bool | None] = optional(5, BOOL)
    kind: Final[str | None] = optional(6, STRING)


@message
class AzureFileVolumeSource(Message):
    """A read-only view of Kubernetes' AzureFileVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.azureFile
    """

    secret_name: Final[str] = one(1, STRING)
    share_name: Final[str] = one(2, STRING)
    read_only: Final[bool] = one(3, BOOL)


@message
class LocalObjectReference(Message):
    """A read-only view of Kubernetes' LocalObjectReference.

    This command describes its fields:

        kubectl explain pod.spec.imagePullSecrets
    """

    name: Final[str] = one(1, STRING)


@message
class Capabilities(Message):
    """A read-only view of Kubernetes' Capabilities.

    This command describes its fields:

        kubectl explain pod.spec.containers.securityContext.capabilities
    """

    add: Final[Repeated[str]] = repeated(1, STRING)
    drop: Final[Repeated[str]] = repeated(2, STRING)


@message
class ConfigMapEnvSource(Message):
    """A read-only view of Kubernetes' ConfigMapEnvSource.

    This command describes its fields:

        kubectl explain pod.spec.containers.envFrom.configMapRef
    """

    name: Final[str] = one((1, 1), STRING)
    optional: Final[bool | None] = optional(2, BOOL)


@message
class ConfigMapKeySelector(Message):
    """A read-only view of Kubernetes' ConfigMapKeySelector.

    This command describes its fields:

        kubectl explain pod.spec.containers.env.valueFrom.configMapKeyRef
    """

    name: Final[str] = one((1, 1), STRING)
    key: Final[str] = one(2, STRING)
    optional: Final[bool | None] = optional(3, BOOL)


@message
class ConfigMapNodeConfigSource(Message):
    """A read-only view of Kubernetes' ConfigMapNodeConfigSource.

    This command describes its fields:

        kubectl explain node.spec.configSource.configMap
    """

    namespace: Final[str] = one(1, STRING)
    name: Final[str] = one(2, STRING)
    uid: Final[str] = one(3, STRING)
    resource_version: Final[str] = one(4, STRING)
    kubelet_config_key: Final[str] = one(5, STRING)


@message
class KeyToPath(Message):
    """A read-only view of Kubernetes' KeyToPath.

    This command describes its fields:

        kubectl explain pod.spec.volumes.secret.items
    """

    key: Final[str] = one(1, STRING)
    path: Final[str] = one(2, STRING)
    mode: Final[int | None] = optional(3, INT)
    user: Final[int | None] = optional(4, INT)


@message
class ContainerPort(Message):
    """A read-only view of Kubernetes' ContainerPort.

    This command describes its fields:

        kubectl explain pod.spec.containers.ports
    """

    name: Final[str] = one(1, STRING)
    host_port: Final[int] = one(2, INT)
    container_port: Final[int] = one(3, INT)
    protocol: Final[str] = one(4, STRING)
    host_ip: Final[str] = one(5, STRING)


@message
class VolumeMount(Message):
    """A read-only view of Kubernetes' VolumeMount.

    This command describes its fields:

        kubectl explain pod.spec.containers.volumeMounts
    """

    name: Final[str] = one(1, STRING)
    read_only: Final[bool] = one(2, BOOL)
    mount_path: Final[str] = one(3, STRING)
    sub_path: Final[str] = one(4, STRING)
    mount_propagation: Final[str | None] = optional(5, STRING)
    sub_path_expr: Final[str] = one(6, STRING)
    recursive_read_only: Final[str | None] = optional(7, STRING)
    bind_mount_options: Final[Repeated[str]] = repeated(8, STRING)


@message
class VolumeDevice(Message):
    """A read-only view of Kubernetes' VolumeDevice.

    This command describes its fields:

        kubectl explain pod.spec.containers.volumeDevices
    """

    name: Final[str] = one(1, STRING)
    device_path: Final[str] = one(2, STRING)


@message
class ContainerResizePolicy(Message):
    """A read-only view of Kubernetes' ContainerResizePolicy.

    This command describes its fields:

        kubectl explain pod.spec.containers.resizePolicy
    """

    resource_name: Final[str] = one(1, STRING)
    restart_policy: Final[str] = one(2, STRING)


@message
class ContainerExtendedResourceRequest(Message):
    """A read-only view of Kubernetes' ContainerExtendedResourceRequest.

    This command describes its fields:

        kubectl explain pod.status.extendedResourceClaimStatus.requestMappings
    """

    container_name: Final[str] = one(1, STRING)
    resource_name: Final[str] = one(2, STRING)
    request_name: Final[str] = one(3, STRING)


@message
class ContainerImage(Message):
    """A read-only view of Kubernetes' ContainerImage.

    This command describes its fields:

        kubectl explain node.status.images
    """

    names: Final[Repeated[str]] = repeated(1, STRING)
    size_bytes: Final[int] = one(2, INT)


@message
class ContainerRestartRuleOnExitCodes(Message):
    """A read-only view of Kubernetes' ContainerRestartRuleOnExitCodes.

    This command describes its fields:

        kubectl explain pod.spec.containers.restartPolicyRules.exitCodes
    """

    operator: Final[str] = one(1, STRING)
    values: Final[Repeated[int]] = repeated(2, INT)


@message
class ContainerStateWaiting(Message):
    """A read-only view of Kubernetes' ContainerStateWaiting.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses.state.waiting
    """

    reason: Final[str] = one(1, STRING)
    message: Final[str] = one(2, STRING)


@message
class ContainerStateRunning(Message):
    """A read-only view of Kubernetes' ContainerStateRunning.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses.state.running
    """

    started_at: Final[datetime | None] = one(1, MESSAGE, timestamp)


@message
class ContainerStateTerminated(Message):
    """A read-only view of Kubernetes' ContainerStateTerminated.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses.state.terminated
    """

    exit_code: Final[int] = one(1, INT)
    signal: Final[int] = one(2, INT)
    reason: Final[str] = one(3, STRING)
    message: Final[str] = one(4, STRING)
    started_at: Final[datetime | None] = one(5, MESSAGE, timestamp)
    finished_at: Final[datetime | None] = one(6, MESSAGE, timestamp)
    container_id: Final[str] = one(7, STRING)


@message
class LinuxContainerUser(Message):
    """A read-only view of Kubernetes' LinuxContainerUser.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses.user.linux
    """

    uid: Final[int] = one(1, INT)
    gid: Final[int] = one(2, INT)
    supplemental_groups: Final[Repeated[int]] = repeated(3, INT)


@message
class DaemonEndpoint(Message):
    """A read-only view of Kubernetes' DaemonEndpoint.

    This command describes its fields:

        kubectl explain node.status.daemonEndpoints.kubeletEndpoint
    """

    port: Final[int] = one(1, INT)


@message
class ObjectFieldSelector(Message):
    """A read-only view of Kubernetes' ObjectFieldSelector.

    This command describes its fields:

        kubectl explain pod.spec.volumes.downwardAPI.items.fieldRef
    """

    api_version: Final[str] = one(1, STRING)
    field_path: Final[str] = one(2, STRING)


@message
class ResourceFieldSelector(Message):
    """A read-only view of Kubernetes' ResourceFieldSelector.

    This command describes its fields:

        kubectl explain pod.spec.volumes.downwardAPI.items.resourceFieldRef
    """

    container_name: Final[str] = one(1, STRING)
    resource: Final[str] = one(2, STRING)
    divisor: Final[Quantity] = one(3, MESSAGE, quantity)


@message
class EmptyDirVolumeSource(Message):
    """A read-only view of Kubernetes' EmptyDirVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.emptyDir
    """

    medium: Final[str] = one(1, STRING)
    size_limit: Final[Quantity | None] = optional(2, MESSAGE, quantity)
    mode: Final[int | None] = optional(3, INT)


@message
class SecretEnvSource(Message):
    """A read-only view of Kubernetes' SecretEnvSource.

    This command describes its fields:

        kubectl explain pod.spec.containers.envFrom.secretRef
    """

    name: Final[str] = one((1, 1), STRING)
    optional: Final[bool | None] = optional(2, BOOL)


@message
class SecretKeySelector(Message):
    """A read-only view of Kubernetes' SecretKeySelector.

    This command describes its fields:

        kubectl explain pod.spec.containers.env.valueFrom.secretKeyRef
    """

    name: Final[str] = one((1, 1), STRING)
    key: Final[str] = one(2, STRING)
    optional: Final[bool | None] = optional(3, BOOL)


@message
class FileKeySelector(Message):
    """A read-only view of Kubernetes' FileKeySelector.

    This command describes its fields:

        kubectl explain pod.spec.containers.env.valueFrom.fileKeyRef
    """

    volume_name: Final[str] = one(1, STRING)
    path: Final[str] = one(2, STRING)
    key: Final[str] = one(3, STRING)
    optional: Final[bool | None] = optional(4, BOOL)


@message
class EvictionResponder(Message):
    """A read-only view of Kubernetes' EvictionResponder.

    This command describes its fields:

        kubectl explain pod.spec.evictionResponders
    """

    name: Final[str] = one(1, STRING)
    priority: Final[int | None] = optional(2, INT)


@message
class ExecAction(Message):
    """A read-only view of Kubernetes' ExecAction.

    This command describes its fields:

        kubectl explain pod.spec.containers.livenessProbe.exec
    """

    command: Final[Repeated[str]] = repeated(1, STRING)


@message
class FCVolumeSource(Message):
    """A read-only view of Kubernetes' FCVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.fc
    """

    target_wwns: Final[Repeated[str]] = repeated(1, STRING)
    lun: Final[int | None] = optional(2, INT)
    fs_type: Final[str] = one(3, STRING)
    read_only: Final[bool] = one(4, BOOL)
    wwids: Final[Repeated[str]] = repeated(5, STRING)


@message
class FlockerVolumeSource(Message):
    """A read-only view of Kubernetes' FlockerVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.flocker
    """

    dataset_name: Final[str] = one(1, STRING)
    dataset_uuid: Final[str] = one(2, STRING)


@message
class GCEPersistentDiskVolumeSource(Message):
    """A read-only view of Kubernetes' GCEPersistentDiskVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.gcePersistentDisk
    """

    pd_name: Final[str] = one(1, STRING)
    fs_type: Final[str] = one(2, STRING)
    partition: Final[int] = one(3, INT)
    read_only: Final[bool] = one(4, BOOL)


@message
class GRPCAction(Message):
    """A read-only view of Kubernetes' GRPCAction.

    This command describes its fields:

        kubectl explain pod.spec.containers.livenessProbe.grpc
    """

    port: Final[int] = one(1, INT)
    service: Final[str | None] = optional(2, STRING)
    mode: Final[str | None] = optional(3, STRING)


@message
class GitRepoVolumeSource(Message):
    """A read-only view of Kubernetes' GitRepoVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.gitRepo
    """

    repository: Final[str] = one(1, STRING)
    revision: Final[str] = one(2, STRING)
    directory: Final[str] = one(3, STRING)


@message
class GlusterfsVolumeSource(Message):
    """A read-only view of Kubernetes' GlusterfsVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.glusterfs
    """

    endpoints: Final[str] = one(1, STRING)
    path: Final[str] = one(2, STRING)
    read_only: Final[bool] = one(3, BOOL)


@message
class HTTPHeader(Message):
    """A read-only view of Kubernetes' HTTPHeader.

    This command describes its fields:

        kubectl explain pod.spec.containers.livenessProbe.httpGet.httpHeaders
    """

    name: Final[str] = one(1, STRING)
    value: Final[str] = one(2, STRING)


@message
class HostAlias(Message):
    """A read-only view of Kubernetes' HostAlias.

    This command describes its fields:

        kubectl explain pod.spec.hostAliases
    """

    ip: Final[str] = one(1, STRING)
    hostnames: Final[Repeated[str]] = repeated(2, STRING)


@message
class HostIP(Message):
    """A read-only view of Kubernetes' HostIP.

    This command describes its fields:

        kubectl explain pod.status.hostIPs
    """

    ip: Final[str] = one(1, STRING)


@message
class HostPathVolumeSource(Message):
    """A read-only view of Kubernetes' HostPathVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.hostPath
    """

    path: Final[str] = one(1, STRING)
    type: Final[str | None] = optional(2, STRING)


@message
class ImageVolumeSource(Message):
    """A read-only view of Kubernetes' ImageVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.image
    """

    reference: Final[str] = one(1, STRING)
    pull_policy: Final[str] = one(2, STRING)


@message
class ImageVolumeStatus(Message):
    """A read-only view of Kubernetes' ImageVolumeStatus.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses.volumeMounts.volumeStatus.image
    """

    image_ref: Final[str] = one(1, STRING)


@message
class LabelSelectorRequirement(Message):
    """A read-only view of Kubernetes' LabelSelectorRequirement.

    This command describes its fields:

        kubectl explain pod.spec.topologySpreadConstraints.labelSelector.matchExpressions
    """

    key: Final[str] = one(1, STRING)
    operator: Final[str] = one(2, STRING)
    values: Final[Repeated[str]] = repeated(3, STRING)


@message
class TCPSocketAction(Message):
    """A read-only view of Kubernetes' TCPSocketAction.

    This command describes its fields:

        kubectl explain pod.spec.containers.livenessProbe.tcpSocket
    """

    port: Final[int | str] = one(1, MESSAGE, int_or_string)
    host: Final[str] = one(2, STRING)


@message
class SleepAction(Message):
    """A read-only view of Kubernetes' SleepAction.

    This command describes its fields:

        kubectl explain pod.spec.containers.lifecycle.postStart.sleep
    """

    seconds: Final[int] = one(1, INT)


@message
class ManagedFieldsEntry(Message):
    """A read-only view of Kubernetes' ManagedFieldsEntry.

    This command describes its fields:

        kubectl explain pod.metadata.managedFields
    """

    manager: Final[str] = one(1, STRING)
    operation: Final[str] = one(2, STRING)
    api_version: Final[str] = one(3, STRING)
    time: Final[datetime | None] = one(4, MESSAGE, timestamp)
    fields_type: Final[str] = one(6, STRING)
    fields_v1: Final[str | None] = optional(7, MESSAGE, json_text)
    subresource: Final[str] = one(8, STRING)


@message
class NFSVolumeSource(Message):
    """A read-only view of Kubernetes' NFSVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.nfs
    """

    server: Final[str] = one(1, STRING)
    path: Final[str] = one(2, STRING)
    read_only: Final[bool] = one(3, BOOL)


@message
class NodeAddress(Message):
    """A read-only view of Kubernetes' NodeAddress.

    This command describes its fields:

        kubectl explain node.status.addresses
    """

    type: Final[str] = one(1, STRING)
    address: Final[str] = one(2, STRING)


@message
class NodeAllocatableMappedResources(Message):
    """A read-only view of Kubernetes' NodeAllocatableMappedResources.

    This command describes its fields:

        kubectl explain pod.status.nodeAllocatableResourceClaimStatuses.mapping
    """

    name: Final[str] = one(1, STRING)
    quantity: Final[Quantity | None] = optional(2, MESSAGE, quantity)


@message
class NodeAllocatableOverheadResources(Message):
    """A read-only view of Kubernetes' NodeAllocatableOverheadResources.

    This command describes its fields:

        kubectl explain pod.status.nodeAllocatableResourceClaimStatuses.overhead
    """

    name: Final[str] = one(1, STRING)
    per_pod: Final[Quantity | None] = optional(2, MESSAGE, quantity)
    per_container: Final[Quantity | None] = optional(3, MESSAGE, quantity)


@message
class NodeCondition(Message):
    """A read-only view of Kubernetes' NodeCondition.

    This command describes its fields:

        kubectl explain node.status.conditions
    """

    type: Final[str] = one(1, STRING)
    status: Final[str] = one(2, STRING)
    last_heartbeat_time: Final[datetime | None] = one(3, MESSAGE, timestamp)
    last_transition_time: Final[datetime | None] = one(4, MESSAGE, timestamp)
    reason: Final[str] = one(5, STRING)
    message: Final[str] = one(6, STRING)


@message
class NodeFeatures(Message):
    """A read-only view of Kubernetes' NodeFeatures.

    This command describes its fields:

        kubectl explain node.status.features
    """

    supplemental_groups_policy: Final[bool | None] = optional(1, BOOL)


@message
class NodePodPreemptionPolicy(Message):
    """A read-only view of Kubernetes' NodePodPreemptionPolicy.

    This command describes its fields:

        kubectl explain node.spec.podPreemptionPolicy
    """

    disable_resize_preemption: Final[Repeated[str]] = repeated(1, STRING)


@message
class NodeRuntimeHandlerFeatures(Message):
    """A read-only view of Kubernetes' NodeRuntimeHandlerFeatures.

    This command describes its fields:

        kubectl explain node.status.runtimeHandlers.features
    """

    recursive_read_only_mounts: Final[bool | None] = optional(1, BOOL)
    user_namespaces: Final[bool | None] = optional(2, BOOL)


@message
class NodeSelectorRequirement(Message):
    """A read-only view of Kubernetes' NodeSelectorRequirement.

    This command describes its fields:

        kubectl explain pod.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.matchExpressions
    """  # noqa: E501

    key: Final[str] = one(1, STRING)
    operator: Final[str] = one(2, STRING)
    values: Final[Repeated[str]] = repeated(3, STRING)


@message
class Taint(Message):
    """A read-only view of Kubernetes' Taint.

    This command describes its fields:

        kubectl explain node.spec.taints
    """

    key: Final[str] = one(1, STRING)
    value: Final[str] = one(2, STRING)
    effect: Final[str] = one(3, STRING)
    time_added: Final[datetime | None] = one(4, MESSAGE, timestamp)


@message
class NodeSwapStatus(Message):
    """A read-only view of Kubernetes' NodeSwapStatus.

    This command describes its fields:

        kubectl explain node.status.nodeInfo.swap
    """

    capacity: Final[int | None] = optional(1, INT)


@message
class OwnerReference(Message):
    """A read-only view of Kubernetes' OwnerReference.

    This command describes its fields:

        kubectl explain pod.metadata.ownerReferences
    """

    kind: Final[str] = one(1, STRING)
    name: Final[str] = one(3, STRING)
    uid: Final[str] = one(4, STRING)
    api_version: Final[str] = one(5, STRING)
    controller: Final[bool | None] = optional(6, BOOL)
    block_owner_deletion: Final[bool | None] = optional(7, BOOL)


@message
class VolumeResourceRequirements(Message):
    """A read-only view of Kubernetes' VolumeResourceRequirements.

    This command describes its fields:

        kubectl explain pod.spec.volumes.ephemeral.volumeClaimTemplate.spec.resources
    """

    limits: Final[Mapping[str, Quantity]] = mapping(1, MESSAGE, quantity)
    requests: Final[Mapping[str, Quantity]] = mapping(2, MESSAGE, quantity)


@message
class TypedLocalObjectReference(Message):
    """A read-only view of Kubernetes' TypedLocalObjectReference.

    This command describes its fields:

        kubectl explain pod.spec.volumes.ephemeral.volumeClaimTemplate.spec.dataSource
    """

    api_group: Final[str | None] = optional(1, STRING)
    kind: Final[str] = one(2, STRING)
    name: Final[str] = one(3, STRING)


@message
class TypedObjectReference(Message):
    """A read-only view of Kubernetes' TypedObjectReference.

    This command describes its fields:

        kubectl explain pod.spec.volumes.ephemeral.volumeClaimTemplate.spec.dataSourceRef
    """

    api_group: Final[str | None] = optional(1, STRING)
    kind: Final[str] = one(2, STRING)
    name: Final[str] = one(3, STRING)
    namespace: Final[str | None] = optional(4, STRING)


@message
class PersistentVolumeClaimVolumeSource(Message):
    """A read-only view of Kubernetes' PersistentVolumeClaimVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.persistentVolumeClaim
    """

    claim_name: Final[str] = one(1, STRING)
    read_only: Final[bool] = one(2, BOOL)


@message
class PhotonPersistentDiskVolumeSource(Message):
    """A read-only view of Kubernetes' PhotonPersistentDiskVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.photonPersistentDisk
    """

    pd_id: Final[str] = one(1, STRING)
    fs_type: Final[str] = one(2, STRING)


@message
class PodCertificateProjection(Message):
    """A read-only view of Kubernetes' PodCertificateProjection.

    This command describes its fields:

        kubectl explain pod.spec.volumes.projected.sources.podCertificate
    """

    signer_name: Final[str] = one(1, STRING)
    key_type: Final[str] = one(2, STRING)
    max_expiration_seconds: Final[int | None] = optional(3, INT)
    credential_bundle_path: Final[str] = one(4, STRING)
    key_path: Final[str] = one(5, STRING)
    certificate_chain_path: Final[str] = one(6, STRING)
    user_annotations: Final[Mapping[str, str]] = mapping(7, STRING)
    user: Final[int | None] = optional(8, INT)


@message
class PodCondition(Message):
    """A read-only view of Kubernetes' PodCondition.

    This command describes its fields:

        kubectl explain pod.status.conditions
    """

    type: Final[str] = one(1, STRING)
    status: Final[str] = one(2, STRING)
    last_probe_time: Final[datetime | None] = one(3, MESSAGE, timestamp)
    last_transition_time: Final[datetime | None] = one(4, MESSAGE, timestamp)
    reason: Final[str] = one(5, STRING)
    message: Final[str] = one(6, STRING)
    observed_generation: Final[int] = one(7, INT)


@message
class PodDNSConfigOption(Message):
    """A read-only view of Kubernetes' PodDNSConfigOption.

    This command describes its fields:

        kubectl explain pod.spec.dnsConfig.options
    """

    name: Final[str] = one(1, STRING)
    value: Final[str | None] = optional(2, STRING)


@message
class PodIP(Message):
    """A read-only view of Kubernetes' PodIP.

    This command describes its fields:

        kubectl explain pod.status.podIPs
    """

    ip: Final[str] = one(1, STRING)


@message
class PodOS(Message):
    """A read-only view of Kubernetes' PodOS.

    This command describes its fields:

        kubectl explain pod.spec.os
    """

    name: Final[str] = one(1, STRING)


@message
class PodReadinessGate(Message):
    """A read-only view of Kubernetes' PodReadinessGate.

    This command describes its fields:

        kubectl explain pod.spec.readinessGates
    """

    condition_type: Final[str] = one(1, STRING)


@message
class PodResourceClaim(Message):
    """A read-only view of Kubernetes' PodResourceClaim.

    This command describes its fields:

        kubectl explain pod.spec.resourceClaims
    """

    name: Final[str] = one(1, STRING)
    resource_claim_name: Final[str | None] = optional(3, STRING)
    resource_claim_template_name: Final[str | None] = optional(4, STRING)


@message
class PodResourceClaimStatus(Message):
    """A read-only view of Kubernetes' PodResourceClaimStatus.

    This command describes its fields:

        kubectl explain pod.status.resourceClaimStatuses
    """

    name: Final[str] = one(1, STRING)
    resource_claim_name: Final[str | None] = optional(2, STRING)


@message
class PodSchedulingGate(Message):
    """A read-only view of Kubernetes' PodSchedulingGate.

    This command describes its fields:

        kubectl explain pod.spec.schedulingGates
    """

    name: Final[str] = one(1, STRING)


@message
class PodSchedulingGroup(Message):
    """A read-only view of Kubernetes' PodSchedulingGroup.

    This command describes its fields:

        kubectl explain pod.spec.schedulingGroup
    """

    pod_group_name: Final[str | None] = optional(1, STRING)


@message
class SELinuxOptions(Message):
    """A read-only view of Kubernetes' SELinuxOptions.

    This command describes its fields:

        kubectl explain pod.spec.securityContext.seLinuxOptions
    """

    user: Final[str] = one(1, STRING)
    role: Final[str] = one(2, STRING)
    type: Final[str] = one(3, STRING)
    level: Final[str] = one(4, STRING)


@message
class Sysctl(Message):
    """A read-only view of Kubernetes' Sysctl.

    This command describes its fields:

        kubectl explain pod.spec.securityContext.sysctls
    """

    name: Final[str] = one(1, STRING)
    value: Final[str] = one(2, STRING)


@message
class WindowsSecurityContextOptions(Message):
    """A read-only view of Kubernetes' WindowsSecurityContextOptions.

    This command describes its fields:

        kubectl explain pod.spec.securityContext.windowsOptions
    """

    gmsa_credential_spec_name: Final[str | None] = optional(1, STRING)
    gmsa_credential_spec: Final[str | None] = optional(2, STRING)
    run_as_user_name: Final[str | None] = optional(3, STRING)
    host_process: Final[bool | None] = optional(4, BOOL)


@message
class SeccompProfile(Message):
    """A read-only view of Kubernetes' SeccompProfile.

    This command describes its fields:

        kubectl explain pod.spec.securityContext.seccompProfile
    """

    type: Final[str] = one(1, STRING)
    localhost_profile: Final[str | None] = optional(2, STRING)


@message
class Toleration(Message):
    """A read-only view of Kubernetes' Toleration.

    This command describes its fields:

        kubectl explain pod.spec.tolerations
    """

    key: Final[str] = one(1, STRING)
    operator: Final[str] = one(2, STRING)
    value: Final[str] = one(3, STRING)
    effect: Final[str] = one(4, STRING)
    toleration_seconds: Final[int | None] = optional(5, INT)


@message
class VolumeHealthCondition(Message):
    """A read-only view of Kubernetes' VolumeHealthCondition.

    This command describes its fields:

        kubectl explain pod.status.volumeHealth.healthConditions
    """

    status: Final[str] = one(1, STRING)
    reason: Final[str] = one(2, STRING)
    message: Final[str] = one(3, STRING)


@message
class PortworxVolumeSource(Message):
    """A read-only view of Kubernetes' PortworxVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.portworxVolume
    """

    volume_id: Final[str] = one(1, STRING)
    fs_type: Final[str] = one(2, STRING)
    read_only: Final[bool] = one(3, BOOL)


@message
class QuobyteVolumeSource(Message):
    """A read-only view of Kubernetes' QuobyteVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.quobyte
    """

    registry: Final[str] = one(1, STRING)
    volume: Final[str] = one(2, STRING)
    read_only: Final[bool] = one(3, BOOL)
    user: Final[str] = one(4, STRING)
    group: Final[str] = one(5, STRING)
    tenant: Final[str] = one(6, STRING)


@message
class ResourceClaim(Message):
    """A read-only view of Kubernetes' ResourceClaim.

    This command describes its fields:

        kubectl explain pod.spec.resources.claims
    """

    name: Final[str] = one(1, STRING)
    request: Final[str] = one(2, STRING)


@message
class ResourceHealth(Message):
    """A read-only view of Kubernetes' ResourceHealth.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses.allocatedResourcesStatus.resources
    """

    resource_id: Final[str] = one(1, STRING)
    health: Final[str] = one(2, STRING)
    message: Final[str | None] = optional(6, STRING)


@message
class ServiceAccountTokenProjection(Message):
    """A read-only view of Kubernetes' ServiceAccountTokenProjection.

    This command describes its fields:

        kubectl explain pod.spec.volumes.projected.sources.serviceAccountToken
    """

    audience: Final[str] = one(1, STRING)
    expiration_seconds: Final[int | None] = optional(2, INT)
    path: Final[str] = one(3, STRING)
    user: Final[int | None] = optional(4, INT)


@message
class VsphereVirtualDiskVolumeSource(Message):
    """A read-only view of Kubernetes' VsphereVirtualDiskVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.vsphereVolume
    """

    volume_path: Final[str] = one(1, STRING)
    fs_type: Final[str] = one(2, STRING)
    storage_policy_name: Final[str] = one(3, STRING)
    storage_policy_id: Final[str] = one(4, STRING)


@message
class CSIVolumeSource(Message):
    """A read-only view of Kubernetes' CSIVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.csi
    """

    driver: Final[str] = one(1, STRING)
    read_only: Final[bool | None] = optional(2, BOOL)
    fs_type: Final[str | None] = optional(3, STRING)
    volume_attributes: Final[Mapping[str, str]] = mapping(4, STRING)
    node_publish_secret_ref: Final[LocalObjectReference] = pointer(5, MESSAGE, LocalObjectReference)


@message
class CephFSVolumeSource(Message):
    """A read-only view of Kubernetes' CephFSVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.cephfs
    """

    monitors: Final[Repeated[str]] = repeated(1, STRING)
    path: Final[str] = one(2, STRING)
    user: Final[str] = one(3, STRING)
    secret_file: Final[str] = one(4, STRING)
    secret_ref: Final[LocalObjectReference] = pointer(5, MESSAGE, LocalObjectReference)
    read_only: Final[bool] = one(6, BOOL)


@message
class CinderVolumeSource(Message):
    """A read-only view of Kubernetes' CinderVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.cinder
    """

    volume_id: Final[str] = one(1, STRING)
    fs_type: Final[str] = one(2, STRING)
    read_only: Final[bool] = one(3, BOOL)
    secret_ref: Final[LocalObjectReference] = pointer(4, MESSAGE, LocalObjectReference)


@message
class FlexVolumeSource(Message):
    """A read-only view of Kubernetes' FlexVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.flexVolume
    """

    driver: Final[str] = one(1, STRING)
    fs_type: Final[str] = one(2, STRING)
    secret_ref: Final[LocalObjectReference] = pointer(3, MESSAGE, LocalObjectReference)
    read_only: Final[bool] = one(4, BOOL)
    options: Final[Mapping[str, str]] = mapping(5, STRING)


@message
class ISCSIVolumeSource(Message):
    """A read-only view of Kubernetes' ISCSIVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.iscsi
    """

    target_portal: Final[str] = one(1, STRING)
    iqn: Final[str] = one(2, STRING)
    lun: Final[int] = one(3, INT)
    iscsi_interface: Final[str] = one(4, STRING)
    fs_type: Final[str] = one(5, STRING)
    read_only: Final[bool] = one(6, BOOL)
    portals: Final[Repeated[str]] = repeated(7, STRING)
    chap_auth_discovery: Final[bool] = one(8, BOOL)
    secret_ref: Final[LocalObjectReference] = pointer(10, MESSAGE, LocalObjectReference)
    chap_auth_session: Final[bool] = one(11, BOOL)
    initiator_name: Final[str | None] = optional(12, STRING)


@message
class RBDVolumeSource(Message):
    """A read-only view of Kubernetes' RBDVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.rbd
    """

    monitors: Final[Repeated[str]] = repeated(1, STRING)
    image: Final[str] = one(2, STRING)
    fs_type: Final[str] = one(3, STRING)
    pool: Final[str] = one(4, STRING)
    user: Final[str] = one(5, STRING)
    keyring: Final[str] = one(6, STRING)
    secret_ref: Final[LocalObjectReference] = pointer(7, MESSAGE, LocalObjectReference)
    read_only: Final[bool] = one(8, BOOL)


@message
class ScaleIOVolumeSource(Message):
    """A read-only view of Kubernetes' ScaleIOVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.scaleIO
    """

    gateway: Final[str] = one(1, STRING)
    system: Final[str] = one(2, STRING)
    secret_ref: Final[LocalObjectReference] = pointer(3, MESSAGE, LocalObjectReference)
    ssl_enabled: Final[bool] = one(4, BOOL)
    protection_domain: Final[str] = one(5, STRING)
    storage_pool: Final[str] = one(6, STRING)
    storage_mode: Final[str] = one(7, STRING)
    volume_name: Final[str] = one(8, STRING)
    fs_type: Final[str] = one(9, STRING)
    read_only: Final[bool] = one(10, BOOL)


@message
class StorageOSVolumeSource(Message):
    """A read-only view of Kubernetes' StorageOSVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.storageos
    """

    volume_name: Final[str] = one(1, STRING)
    volume_namespace: Final[str] = one(2, STRING)
    fs_type: Final[str] = one(3, STRING)
    read_only: Final[bool] = one(4, BOOL)
    secret_ref: Final[LocalObjectReference] = pointer(5, MESSAGE, LocalObjectReference)


@message
class NodeConfigSource(Message):
    """A read-only view of Kubernetes' NodeConfigSource.

    This command describes its fields:

        kubectl explain node.spec.configSource
    """

    config_map: Final[ConfigMapNodeConfigSource] = pointer(2, MESSAGE, ConfigMapNodeConfigSource)


@message
class ConfigMapProjection(Message):
    """A read-only view of Kubernetes' ConfigMapProjection.

    This command describes its fields:

        kubectl explain pod.spec.volumes.projected.sources.configMap
    """

    name: Final[str] = one((1, 1), STRING)
    items: Final[Repeated[KeyToPath]] = repeated(2, MESSAGE, KeyToPath)
    optional: Final[bool | None] = optional(4, BOOL)


@message
class ConfigMapVolumeSource(Message):
    """A read-only view of Kubernetes' ConfigMapVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.configMap
    """

    name: Final[str] = one((1, 1), STRING)
    items: Final[Repeated[KeyToPath]] = repeated(2, MESSAGE, KeyToPath)
    default_mode: Final[int | None] = optional(3, INT)
    optional: Final[bool | None] = optional(4, BOOL)
    default_user: Final[int | None] = _fields.optional(5, INT)


@message
class SecretProjection(Message):
    """A read-only view of Kubernetes' SecretProjection.

    This command describes its fields:

        kubectl explain pod.spec.volumes.projected.sources.secret
    """

    name: Final[str] = one((1, 1), STRING)
    items: Final[Repeated[KeyToPath]] = repeated(2, MESSAGE, KeyToPath)
    optional: Final[bool | None] = optional(4, BOOL)


@message
class SecretVolumeSource(Message):
    """A read-only view of Kubernetes' SecretVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.secret
    """

    secret_name: Final[str] = one(1, STRING)
    items: Final[Repeated[KeyToPath]] = repeated(2, MESSAGE, KeyToPath)
    default_mode: Final[int | None] = optional(3, INT)
    optional: Final[bool | None] = optional(4, BOOL)
    default_user: Final[int | None] = _fields.optional(5, INT)


@message
class PodExtendedResourceClaimStatus(Message):
    """A read-only view of Kubernetes' PodExtendedResourceClaimStatus.

    This command describes its fields:

        kubectl explain pod.status.extendedResourceClaimStatus
    """

    request_mappings: Final[Repeated[ContainerExtendedResourceRequest]] = repeated(
        1, MESSAGE, ContainerExtendedResourceRequest
    )
    resource_claim_name: Final[str] = one(2, STRING)


@message
class ContainerRestartRule(Message):
    """A read-only view of Kubernetes' ContainerRestartRule.

    This command describes its fields:

        kubectl explain pod.spec.containers.restartPolicyRules
    """

    action: Final[str] = one(1, STRING)
    exit_codes: Final[ContainerRestartRuleOnExitCodes] = pointer(
        2, MESSAGE, ContainerRestartRuleOnExitCodes
    )


@message
class ContainerState(Message):
    """A read-only view of Kubernetes' ContainerState.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses.state
    """

    waiting: Final[ContainerStateWaiting] = pointer(1, MESSAGE, ContainerStateWaiting)
    running: Final[ContainerStateRunning] = pointer(2, MESSAGE, ContainerStateRunning)
    terminated: Final[ContainerStateTerminated] = pointer(3, MESSAGE, ContainerStateTerminated)


@message
class ContainerUser(Message):
    """A read-only view of Kubernetes' ContainerUser.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses.user
    """

    linux: Final[LinuxContainerUser] = pointer(1, MESSAGE, LinuxContainerUser)


@message
class NodeDaemonEndpoints(Message):
    """A read-only view of Kubernetes' NodeDaemonEndpoints.

    This command describes its fields:

        kubectl explain node.status.daemonEndpoints
    """

    kubelet_endpoint: Final[DaemonEndpoint] = one(1, MESSAGE, DaemonEndpoint)


@message
class DownwardAPIVolumeFile(Message):
    """A read-only view of Kubernetes' DownwardAPIVolumeFile.

    This command describes its fields:

        kubectl explain pod.spec.volumes.downwardAPI.items
    """

    path: Final[str] = one(1, STRING)
    field_ref: Final[ObjectFieldSelector] = pointer(2, MESSAGE, ObjectFieldSelector)
    resource_field_ref: Final[ResourceFieldSelector] = pointer(3, MESSAGE, ResourceFieldSelector)
    mode: Final[int | None] = optional(4, INT)
    user: Final[int | None] = optional(5, INT)


@message
class EnvFromSource(Message):
    """A read-only view of Kubernetes' EnvFromSource.

    This command describes its fields:

        kubectl explain pod.spec.containers.envFrom
    """

    prefix: Final[str] = one(1, STRING)
    config_map_ref: Final[ConfigMapEnvSource] = pointer(2, MESSAGE, ConfigMapEnvSource)
    secret_ref: Final[SecretEnvSource] = pointer(3, MESSAGE, SecretEnvSource)


@message
class EnvVarSource(Message):
    """A read-only view of Kubernetes' EnvVarSource.

    This command describes its fields:

        kubectl explain pod.spec.containers.env.valueFrom
    """

    field_ref: Final[ObjectFieldSelector] = pointer(1, MESSAGE, ObjectFieldSelector)
    resource_field_ref: Final[ResourceFieldSelector] = pointer(2, MESSAGE, ResourceFieldSelector)
    config_map_key_ref: Final[ConfigMapKeySelector] = pointer(3, MESSAGE, ConfigMapKeySelector)
    secret_key_ref: Final[SecretKeySelector] = pointer(4, MESSAGE, SecretKeySelector)
    file_key_ref: Final[FileKeySelector] = pointer(5, MESSAGE, FileKeySelector)


@message
class HTTPGetAction(Message):
    """A read-only view of Kubernetes' HTTPGetAction.

    This command describes its fields:

        kubectl explain pod.spec.containers.livenessProbe.httpGet
    """

    path: Final[str] = one(1, STRING)
    port: Final[int | str] = one(2, MESSAGE, int_or_string)
    host: Final[str] = one(3, STRING)
    scheme: Final[str] = one(4, STRING)
    http_headers: Final[Repeated[HTTPHeader]] = repeated(5, MESSAGE, HTTPHeader)
    protocol: Final[str | None] = optional(6, STRING)


@message
class VolumeStatus(Message):
    """A read-only view of Kubernetes' VolumeStatus.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses.volumeMounts.volumeStatus
    """

    image: Final[ImageVolumeStatus] = pointer(1, MESSAGE, ImageVolumeStatus)


@message
class LabelSelector(Message):
    """A read-only view of Kubernetes' LabelSelector.

    This command describes its fields:

        kubectl explain pod.spec.topologySpreadConstraints.labelSelector
    """

    match_labels: Final[Mapping[str, str]] = mapping(1, STRING)
    match_expressions: Final[Repeated[LabelSelectorRequirement]] = repeated(
        2, MESSAGE, LabelSelectorRequirement
    )


@message
class NodeAllocatableResourceClaimStatus(Message):
    """A read-only view of Kubernetes' NodeAllocatableResourceClaimStatus.

    This command describes its fields:

        kubectl explain pod.status.nodeAllocatableResourceClaimStatuses
    """

    resource_claim_name: Final[str] = one(1, STRING)
    containers: Final[Repeated[str]] = repeated(2, STRING)
    mapping: Final[Repeated[NodeAllocatableMappedResources]] = repeated(
        4, MESSAGE, NodeAllocatableMappedResources
    )
    overhead: Final[Repeated[NodeAllocatableOverheadResources]] = repeated(
        5, MESSAGE, NodeAllocatableOverheadResources
    )
    resources: Final[Mapping[str, Quantity]] = _fields.mapping(3, MESSAGE, quantity)


@message
class NodeRuntimeHandler(Message):
    """A read-only view of Kubernetes' NodeRuntimeHandler.

    This command describes its fields:

        kubectl explain node.status.runtimeHandlers
    """

    name: Final[str] = one(1, STRING)
    features: Final[NodeRuntimeHandlerFeatures] = pointer(2, MESSAGE, NodeRuntimeHandlerFeatures)


@message
class NodeSelectorTerm(Message):
    """A read-only view of Kubernetes' NodeSelectorTerm.

    This command describes its fields:

        kubectl explain pod.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms
    """  # noqa: E501

    match_expressions: Final[Repeated[NodeSelectorRequirement]] = repeated(
        1, MESSAGE, NodeSelectorRequirement
    )
    match_fields: Final[Repeated[NodeSelectorRequirement]] = repeated(
        2, MESSAGE, NodeSelectorRequirement
    )


@message
class NodeSystemInfo(Message):
    """A read-only view of Kubernetes' NodeSystemInfo.

    This command describes its fields:

        kubectl explain node.status.nodeInfo
    """

    machine_id: Final[str] = one(1, STRING)
    system_uuid: Final[str] = one(2, STRING)
    boot_id: Final[str] = one(3, STRING)
    kernel_version: Final[str] = one(4, STRING)
    os_image: Final[str] = one(5, STRING)
    container_runtime_version: Final[str] = one(6, STRING)
    kubelet_version: Final[str] = one(7, STRING)
    kube_proxy_version: Final[str] = one(8, STRING)
    operating_system: Final[str] = one(9, STRING)
    architecture: Final[str] = one(10, STRING)
    swap: Final[NodeSwapStatus] = pointer(11, MESSAGE, NodeSwapStatus)
    running_in_user_namespace: Final[bool | None] = optional(12, BOOL)


@message
class ObjectMeta(Message):
    """A read-only view of Kubernetes' ObjectMeta.

    This command describes its fields:

        kubectl explain pod.metadata
    """

    name: Final[str] = one(1, STRING)
    generate_name: Final[str] = one(2, STRING)
    namespace: Final[str] = one(3, STRING)
    self_link: Final[str] = one(4, STRING)
    uid: Final[str] = one(5, STRING)
    resource_version: Final[str] = one(6, STRING)
    generation: Final[int] = one(7, INT)
    creation_timestamp: Final[datetime | None] = one(8, MESSAGE, timestamp)
    deletion_timestamp: Final[datetime | None] = one(9, MESSAGE, timestamp)
    deletion_grace_period_seconds: Final[int | None] = optional(10, INT)
    labels: Final[Mapping[str, str]] = mapping(11, STRING)
    annotations: Final[Mapping[str, str]] = mapping(12, STRING)
    owner_references: Final[Repeated[OwnerReference]] = repeated(13, MESSAGE, OwnerReference)
    finalizers: Final[Repeated[str]] = repeated(14, STRING)
    managed_fields: Final[Repeated[ManagedFieldsEntry]] = repeated(17, MESSAGE, ManagedFieldsEntry)


@message
class PodDNSConfig(Message):
    """A read-only view of Kubernetes' PodDNSConfig.

    This command describes its fields:

        kubectl explain pod.spec.dnsConfig
    """

    nameservers: Final[Repeated[str]] = repeated(1, STRING)
    searches: Final[Repeated[str]] = repeated(2, STRING)
    options: Final[Repeated[PodDNSConfigOption]] = repeated(3, MESSAGE, PodDNSConfigOption)


@message
class PodSecurityContext(Message):
    """A read-only view of Kubernetes' PodSecurityContext.

    This command describes its fields:

        kubectl explain pod.spec.securityContext
    """

    se_linux_options: Final[SELinuxOptions] = pointer(1, MESSAGE, SELinuxOptions)
    run_as_user: Final[int | None] = optional(2, INT)
    run_as_non_root: Final[bool | None] = optional(3, BOOL)
    supplemental_groups: Final[Repeated[int]] = repeated(4, INT)
    fs_group: Final[int | None] = optional(5, INT)
    run_as_group: Final[int | None] = optional(6, INT)
    sysctls: Final[Repeated[Sysctl]] = repeated(7, MESSAGE, Sysctl)
    windows_options: Final[WindowsSecurityContextOptions] = pointer(
        8, MESSAGE, WindowsSecurityContextOptions
    )
    fs_group_change_policy: Final[str | None] = optional(9, STRING)
    seccomp_profile: Final[SeccompProfile] = pointer(10, MESSAGE, SeccompProfile)
    app_armor_profile: Final[AppArmorProfile] = pointer(11, MESSAGE, AppArmorProfile)
    supplemental_groups_policy: Final[str | None] = optional(12, STRING)
    se_linux_change_policy: Final[str | None] = optional(13, STRING)


@message
class SecurityContext(Message):
    """A read-only view of Kubernetes' SecurityContext.

    This command describes its fields:

        kubectl explain pod.spec.containers.securityContext
    """

    capabilities: Final[Capabilities] = pointer(1, MESSAGE, Capabilities)
    privileged: Final[bool | None] = optional(2, BOOL)
    se_linux_options: Final[SELinuxOptions] = pointer(3, MESSAGE, SELinuxOptions)
    run_as_user: Final[int | None] = optional(4, INT)
    run_as_non_root: Final[bool | None] = optional(5, BOOL)
    read_only_root_filesystem: Final[bool | None] = optional(6, BOOL)
    allow_privilege_escalation: Final[bool | None] = optional(7, BOOL)
    run_as_group: Final[int | None] = optional(8, INT)
    proc_mount: Final[str | None] = optional(9, STRING)
    windows_options: Final[WindowsSecurityContextOptions] = pointer(
        10, MESSAGE, WindowsSecurityContextOptions
    )
    seccomp_profile: Final[SeccompProfile] = pointer(11, MESSAGE, SeccompProfile)
    app_armor_profile: Final[AppArmorProfile] = pointer(12, MESSAGE, AppArmorProfile)


@message
class PodVolumeHealth(Message):
    """A read-only view of Kubernetes' PodVolumeHealth.

    This command describes its fields:

        kubectl explain pod.status.volumeHealth
    """

    name: Final[str] = one(1, STRING)
    health_conditions: Final[Repeated[VolumeHealthCondition]] = repeated(
        2, MESSAGE, VolumeHealthCondition
    )
    last_transition_time: Final[datetime | None] = one(3, MESSAGE, timestamp)


@message
class ResourceRequirements(Message):
    """A read-only view of Kubernetes' ResourceRequirements.

    This command describes its fields:

        kubectl explain pod.spec.resources
    """

    limits: Final[Mapping[str, Quantity]] = mapping(1, MESSAGE, quantity)
    requests: Final[Mapping[str, Quantity]] = mapping(2, MESSAGE, quantity)
    claims: Final[Repeated[ResourceClaim]] = repeated(3, MESSAGE, ResourceClaim)


@message
class ResourceStatus(Message):
    """A read-only view of Kubernetes' ResourceStatus.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses.allocatedResourcesStatus
    """

    name: Final[str] = one(1, STRING)
    resources: Final[Repeated[ResourceHealth]] = repeated(2, MESSAGE, ResourceHealth)


@message
class NodeConfigStatus(Message):
    """A read-only view of Kubernetes' NodeConfigStatus.

    This command describes its fields:

        kubectl explain node.status.config
    """

    assigned: Final[NodeConfigSource] = pointer(1, MESSAGE, NodeConfigSource)
    active: Final[NodeConfigSource] = pointer(2, MESSAGE, NodeConfigSource)
    last_known_good: Final[NodeConfigSource] = pointer(3, MESSAGE, NodeConfigSource)
    error: Final[str] = one(4, STRING)


@message
class NodeSpec(Message):
    """A read-only view of Kubernetes' NodeSpec.

    This command describes its fields:

        kubectl explain node.spec
    """

    pod_cidr: Final[str] = one(1, STRING)
    external_id: Final[str] = one(2, STRING)
    provider_id: Final[str] = one(3, STRING)
    unschedulable: Final[bool] = one(4, BOOL)
    taints: Final[Repeated[Taint]] = repeated(5, MESSAGE, Taint)
    config_source: Final[NodeConfigSource] = pointer(6, MESSAGE, NodeConfigSource)
    pod_cidrs: Final[Repeated[str]] = repeated(7, STRING)
    pod_preemption_policy: Final[NodePodPreemptionPolicy] = pointer(
        8, MESSAGE, NodePodPreemptionPolicy
    )


@message
class DownwardAPIProjection(Message):
    """A read-only view of Kubernetes' DownwardAPIProjection.

    This command describes its fields:

        kubectl explain pod.spec.volumes.projected.sources.downwardAPI
    """

    items: Final[Repeated[DownwardAPIVolumeFile]] = repeated(1, MESSAGE, DownwardAPIVolumeFile)


@message
class DownwardAPIVolumeSource(Message):
    """A read-only view of Kubernetes' DownwardAPIVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.downwardAPI
    """

    items: Final[Repeated[DownwardAPIVolumeFile]] = repeated(1, MESSAGE, DownwardAPIVolumeFile)
    default_mode: Final[int | None] = optional(2, INT)
    default_user: Final[int | None] = optional(3, INT)


@message
class EnvVar(Message):
    """A read-only view of Kubernetes' EnvVar.

    This command describes its fields:

        kubectl explain pod.spec.containers.env
    """

    name: Final[str] = one(1, STRING)
    value: Final[str] = one(2, STRING)
    value_from: Final[EnvVarSource] = pointer(3, MESSAGE, EnvVarSource)


@message
class LifecycleHandler(Message):
    """A read-only view of Kubernetes' LifecycleHandler.

    This command describes its fields:

        kubectl explain pod.spec.containers.lifecycle.postStart
    """

    exec: Final[ExecAction] = pointer(1, MESSAGE, ExecAction)
    http_get: Final[HTTPGetAction] = pointer(2, MESSAGE, HTTPGetAction)
    tcp_socket: Final[TCPSocketAction] = pointer(3, MESSAGE, TCPSocketAction)
    sleep: Final[SleepAction] = pointer(4, MESSAGE, SleepAction)


@message
class Probe(Message):
    """A read-only view of Kubernetes' Probe.

    This command describes its fields:

        kubectl explain pod.spec.containers.livenessProbe
    """

    exec: Final[ExecAction] = pointer((1, 1), MESSAGE, ExecAction)
    http_get: Final[HTTPGetAction] = pointer((1, 2), MESSAGE, HTTPGetAction)
    tcp_socket: Final[TCPSocketAction] = pointer((1, 3), MESSAGE, TCPSocketAction)
    grpc: Final[GRPCAction] = pointer((1, 4), MESSAGE, GRPCAction)
    initial_delay_seconds: Final[int] = one(2, INT)
    timeout_seconds: Final[int] = one(3, INT)
    period_seconds: Final[int] = one(4, INT)
    success_threshold: Final[int] = one(5, INT)
    failure_threshold: Final[int] = one(6, INT)
    termination_grace_period_seconds: Final[int | None] = optional(7, INT)


@message
class VolumeMountStatus(Message):
    """A read-only view of Kubernetes' VolumeMountStatus.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses.volumeMounts
    """

    name: Final[str] = one(1, STRING)
    mount_path: Final[str] = one(2, STRING)
    read_only: Final[bool] = one(3, BOOL)
    recursive_read_only: Final[str | None] = optional(4, STRING)
    volume_status: Final[VolumeStatus] = pointer(5, MESSAGE, VolumeStatus)


@message
class ClusterTrustBundleProjection(Message):
    """A read-only view of Kubernetes' ClusterTrustBundleProjection.

    This command describes its fields:

        kubectl explain pod.spec.volumes.projected.sources.clusterTrustBundle
    """

    name: Final[str | None] = optional(1, STRING)
    signer_name: Final[str | None] = optional(2, STRING)
    label_selector: Final[LabelSelector] = pointer(3, MESSAGE, LabelSelector)
    path: Final[str] = one(4, STRING)
    optional: Final[bool | None] = optional(5, BOOL)
    user: Final[int | None] = _fields.optional(6, INT)


@message
class PersistentVolumeClaimSpec(Message):
    """A read-only view of Kubernetes' PersistentVolumeClaimSpec.

    This command describes its fields:

        kubectl explain pod.spec.volumes.ephemeral.volumeClaimTemplate.spec
    """

    access_modes: Final[Repeated[str]] = repeated(1, STRING)
    resources: Final[VolumeResourceRequirements] = one(2, MESSAGE, VolumeResourceRequirements)
    volume_name: Final[str] = one(3, STRING)
    selector: Final[LabelSelector] = pointer(4, MESSAGE, LabelSelector)
    storage_class_name: Final[str | None] = optional(5, STRING)
    volume_mode: Final[str | None] = optional(6, STRING)
    data_source: Final[TypedLocalObjectReference] = pointer(7, MESSAGE, TypedLocalObjectReference)
    data_source_ref: Final[TypedObjectReference] = pointer(8, MESSAGE, TypedObjectReference)
    volume_attributes_class_name: Final[str | None] = optional(9, STRING)


@message
class PodAffinityTerm(Message):
    """A read-only view of Kubernetes' PodAffinityTerm.

    This command describes its fields:

        kubectl explain pod.spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution
    """

    label_selector: Final[LabelSelector] = pointer(1, MESSAGE, LabelSelector)
    namespaces: Final[Repeated[str]] = repeated(2, STRING)
    topology_key: Final[str] = one(3, STRING)
    namespace_selector: Final[LabelSelector] = pointer(4, MESSAGE, LabelSelector)
    match_label_keys: Final[Repeated[str]] = repeated(5, STRING)
    mismatch_label_keys: Final[Repeated[str]] = repeated(6, STRING)


@message
class TopologySpreadConstraint(Message):
    """A read-only view of Kubernetes' TopologySpreadConstraint.

    This command describes its fields:

        kubectl explain pod.spec.topologySpreadConstraints
    """

    max_skew: Final[int] = one(1, INT)
    topology_key: Final[str] = one(2, STRING)
    when_unsatisfiable: Final[str] = one(3, STRING)
    label_selector: Final[LabelSelector] = pointer(4, MESSAGE, LabelSelector)
    min_domains: Final[int | None] = optional(5, INT)
    node_affinity_policy: Final[str | None] = optional(6, STRING)
    node_taints_policy: Final[str | None] = optional(7, STRING)
    match_label_keys: Final[Repeated[str]] = repeated(8, STRING)


@message
class NodeSelector(Message):
    """A read-only view of Kubernetes' NodeSelector.

    This command describes its fields:

        kubectl explain pod.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution
    """  # noqa: E501

    node_selector_terms: Final[Repeated[NodeSelectorTerm]] = repeated(1, MESSAGE, NodeSelectorTerm)


@message
class PreferredSchedulingTerm(Message):
    """A read-only view of Kubernetes' PreferredSchedulingTerm.

    This command describes its fields:

        kubectl explain pod.spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution
    """  # noqa: E501

    weight: Final[int] = one(1, INT)
    preference: Final[NodeSelectorTerm] = one(2, MESSAGE, NodeSelectorTerm)


@message
class NodeStatus(Message):
    """A read-only view of Kubernetes' NodeStatus.

    This command describes its fields:

        kubectl explain node.status
    """

    capacity: Final[Mapping[str, Quantity]] = mapping(1, MESSAGE, quantity)
    allocatable: Final[Mapping[str, Quantity]] = mapping(2, MESSAGE, quantity)
    phase: Final[str] = one(3, STRING)
    conditions: Final[Repeated[NodeCondition]] = repeated(4, MESSAGE, NodeCondition)
    addresses: Final[Repeated[NodeAddress]] = repeated(5, MESSAGE, NodeAddress)
    daemon_endpoints: Final[NodeDaemonEndpoints] = one(6, MESSAGE, NodeDaemonEndpoints)
    node_info: Final[NodeSystemInfo] = one(7, MESSAGE, NodeSystemInfo)
    images: Final[Repeated[ContainerImage]] = repeated(8, MESSAGE, ContainerImage)
    volumes_in_use: Final[Repeated[str]] = repeated(9, STRING)
    volumes_attached: Final[Repeated[AttachedVolume]] = repeated(10, MESSAGE, AttachedVolume)
    config: Final[NodeConfigStatus] = pointer(11, MESSAGE, NodeConfigStatus)
    runtime_handlers: Final[Repeated[NodeRuntimeHandler]] = repeated(
        12, MESSAGE, NodeRuntimeHandler
    )
    features: Final[NodeFeatures] = pointer(13, MESSAGE, NodeFeatures)
    declared_features: Final[Repeated[str]] = repeated(14, STRING)


@message
class Lifecycle(Message):
    """A read-only view of Kubernetes' Lifecycle.

    This command describes its fields:

        kubectl explain pod.spec.containers.lifecycle
    """

    post_start: Final[LifecycleHandler] = pointer(1, MESSAGE, LifecycleHandler)
    pre_stop: Final[LifecycleHandler] = pointer(2, MESSAGE, LifecycleHandler)
    stop_signal: Final[str | None] = optional(3, STRING)


@message
class ContainerStatus(Message):
    """A read-only view of Kubernetes' ContainerStatus.

    This command describes its fields:

        kubectl explain pod.status.containerStatuses
    """

    name: Final[str] = one(1, STRING)
    state: Final[ContainerState] = one(2, MESSAGE, ContainerState)
    last_state: Final[ContainerState] = one(3, MESSAGE, ContainerState)
    ready: Final[bool] = one(4, BOOL)
    restart_count: Final[int] = one(5, INT)
    image: Final[str] = one(6, STRING)
    image_id: Final[str] = one(7, STRING)
    container_id: Final[str] = one(8, STRING)
    started: Final[bool | None] = optional(9, BOOL)
    allocated_resources: Final[Mapping[str, Quantity]] = mapping(10, MESSAGE, quantity)
    resources: Final[ResourceRequirements] = pointer(11, MESSAGE, ResourceRequirements)
    volume_mounts: Final[Repeated[VolumeMountStatus]] = repeated(12, MESSAGE, VolumeMountStatus)
    user: Final[ContainerUser] = pointer(13, MESSAGE, ContainerUser)
    allocated_resources_status: Final[Repeated[ResourceStatus]] = repeated(
        14, MESSAGE, ResourceStatus
    )
    stop_signal: Final[str | None] = optional(15, STRING)


@message
class VolumeProjection(Message):
    """A read-only view of Kubernetes' VolumeProjection.

    This command describes its fields:

        kubectl explain pod.spec.volumes.projected.sources
    """

    secret: Final[SecretProjection] = pointer(1, MESSAGE, SecretProjection)
    downward_api: Final[DownwardAPIProjection] = pointer(2, MESSAGE, DownwardAPIProjection)
    config_map: Final[ConfigMapProjection] = pointer(3, MESSAGE, ConfigMapProjection)
    service_account_token: Final[ServiceAccountTokenProjection] = pointer(
        4, MESSAGE, ServiceAccountTokenProjection
    )
    cluster_trust_bundle: Final[ClusterTrustBundleProjection] = pointer(
        5, MESSAGE, ClusterTrustBundleProjection
    )
    pod_certificate: Final[PodCertificateProjection] = pointer(6, MESSAGE, PodCertificateProjection)


@message
class PersistentVolumeClaimTemplate(Message):
    """A read-only view of Kubernetes' PersistentVolumeClaimTemplate.

    This command describes its fields:

        kubectl explain pod.spec.volumes.ephemeral.volumeClaimTemplate
    """

    metadata: Final[ObjectMeta] = one(1, MESSAGE, ObjectMeta)
    spec: Final[PersistentVolumeClaimSpec] = one(2, MESSAGE, PersistentVolumeClaimSpec)


@message
class WeightedPodAffinityTerm(Message):
    """A read-only view of Kubernetes' WeightedPodAffinityTerm.

    This command describes its fields:

        kubectl explain pod.spec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution
    """  # noqa: E501

    weight: Final[int] = one(1, INT)
    pod_affinity_term: Final[PodAffinityTerm] = one(2, MESSAGE, PodAffinityTerm)


@message
class NodeAffinity(Message):
    """A read-only view of Kubernetes' NodeAffinity.

    This command describes its fields:

        kubectl explain pod.spec.affinity.nodeAffinity
    """

    required_during_scheduling_ignored_during_execution: Final[NodeSelector] = pointer(
        1, MESSAGE, NodeSelector
    )
    preferred_during_scheduling_ignored_during_execution: Final[
        Repeated[PreferredSchedulingTerm]
    ] = repeated(2, MESSAGE, PreferredSchedulingTerm)


@message
class Node(Message):
    """A read-only view of Kubernetes' Node.

    This command describes its fields:

        kubectl explain node
    """

    metadata: Final[ObjectMeta] = one(1, MESSAGE, ObjectMeta)
    spec: Final[NodeSpec] = one(2, MESSAGE, NodeSpec)
    status: Final[NodeStatus] = one(3, MESSAGE, NodeStatus)


@message
class Container(Message):
    """A read-only view of Kubernetes' Container.

    This command describes its fields:

        kubectl explain pod.spec.containers
    """

    name: Final[str] = one(1, STRING)
    image: Final[str] = one(2, STRING)
    command: Final[Repeated[str]] = repeated(3, STRING)
    args: Final[Repeated[str]] = repeated(4, STRING)
    working_dir: Final[str] = one(5, STRING)
    ports: Final[Repeated[ContainerPort]] = repeated(6, MESSAGE, ContainerPort)
    env: Final[Repeated[EnvVar]] = repeated(7, MESSAGE, EnvVar)
    resources: Final[ResourceRequirements] = one(8, MESSAGE, ResourceRequirements)
    volume_mounts: Final[Repeated[VolumeMount]] = repeated(9, MESSAGE, VolumeMount)
    liveness_probe: Final[Probe] = pointer(10, MESSAGE, Probe)
    readiness_probe: Final[Probe] = pointer(11, MESSAGE, Probe)
    lifecycle: Final[Lifecycle] = pointer(12, MESSAGE, Lifecycle)
    termination_message_path: Final[str] = one(13, STRING)
    image_pull_policy: Final[str] = one(14, STRING)
    security_context: Final[SecurityContext] = pointer(15, MESSAGE, SecurityContext)
    stdin: Final[bool] = one(16, BOOL)
    stdin_once: Final[bool] = one(17, BOOL)
    tty: Final[bool] = one(18, BOOL)
    env_from: Final[Repeated[EnvFromSource]] = repeated(19, MESSAGE, EnvFromSource)
    termination_message_policy: Final[str] = one(20, STRING)
    volume_devices: Final[Repeated[VolumeDevice]] = repeated(21, MESSAGE, VolumeDevice)
    startup_probe: Final[Probe] = pointer(22, MESSAGE, Probe)
    resize_policy: Final[Repeated[ContainerResizePolicy]] = repeated(
        23, MESSAGE, ContainerResizePolicy
    )
    restart_policy: Final[str | None] = optional(24, STRING)
    restart_policy_rules: Final[Repeated[ContainerRestartRule]] = repeated(
        25, MESSAGE, ContainerRestartRule
    )


@message
class EphemeralContainer(Message):
    """A read-only view of Kubernetes' EphemeralContainer.

    This command describes its fields:

        kubectl explain pod.spec.ephemeralContainers
    """

    name: Final[str] = one((1, 1), STRING)
    image: Final[str] = one((1, 2), STRING)
    command: Final[Repeated[str]] = repeated((1, 3), STRING)
    args: Final[Repeated[str]] = repeated((1, 4), STRING)
    working_dir: Final[str] = one((1, 5), STRING)
    ports: Final[Repeated[ContainerPort]] = repeated((1, 6), MESSAGE, ContainerPort)
    env: Final[Repeated[EnvVar]] = repeated((1, 7), MESSAGE, EnvVar)
    resources: Final[ResourceRequirements] = one((1, 8), MESSAGE, ResourceRequirements)
    volume_mounts: Final[Repeated[VolumeMount]] = repeated((1, 9), MESSAGE, VolumeMount)
    liveness_probe: Final[Probe] = pointer((1, 10), MESSAGE, Probe)
    readiness_probe: Final[Probe] = pointer((1, 11), MESSAGE, Probe)
    lifecycle: Final[Lifecycle] = pointer((1, 12), MESSAGE, Lifecycle)
    termination_message_path: Final[str] = one((1, 13), STRING)
    image_pull_policy: Final[str] = one((1, 14), STRING)
    security_context: Final[SecurityContext] = pointer((1, 15), MESSAGE, SecurityContext)
    stdin: Final[bool] = one((1, 16), BOOL)
    stdin_once: Final[bool] = one((1, 17), BOOL)
    tty: Final[bool] = one((1, 18), BOOL)
    env_from: Final[Repeated[EnvFromSource]] = repeated((1, 19), MESSAGE, EnvFromSource)
    termination_message_policy: Final[str] = one((1, 20), STRING)
    volume_devices: Final[Repeated[VolumeDevice]] = repeated((1, 21), MESSAGE, VolumeDevice)
    startup_probe: Final[Probe] = pointer((1, 22), MESSAGE, Probe)
    resize_policy: Final[Repeated[ContainerResizePolicy]] = repeated(
        (1, 23), MESSAGE, ContainerResizePolicy
    )
    restart_policy: Final[str | None] = optional((1, 24), STRING)
    restart_policy_rules: Final[Repeated[ContainerRestartRule]] = repeated(
        (1, 25), MESSAGE, ContainerRestartRule
    )
    target_container_name: Final[str] = one(2, STRING)


@message
class PodStatus(Message):
    """A read-only view of Kubernetes' PodStatus.

    This command describes its fields:

        kubectl explain pod.status
    """

    phase: Final[str] = one(1, STRING)
    conditions: Final[Repeated[PodCondition]] = repeated(2, MESSAGE, PodCondition)
    message: Final[str] = one(3, STRING)
    reason: Final[str] = one(4, STRING)
    host_ip: Final[str] = one(5, STRING)
    pod_ip: Final[str] = one(6, STRING)
    start_time: Final[datetime | None] = one(7, MESSAGE, timestamp)
    container_statuses: Final[Repeated[ContainerStatus]] = repeated(8, MESSAGE, ContainerStatus)
    qos_class: Final[str] = one(9, STRING)
    init_container_statuses: Final[Repeated[ContainerStatus]] = repeated(
        10, MESSAGE, ContainerStatus
    )
    nominated_node_name: Final[str] = one(11, STRING)
    pod_ips: Final[Repeated[PodIP]] = repeated(12, MESSAGE, PodIP)
    ephemeral_container_statuses: Final[Repeated[ContainerStatus]] = repeated(
        13, MESSAGE, ContainerStatus
    )
    resize: Final[str] = one(14, STRING)
    resource_claim_statuses: Final[Repeated[PodResourceClaimStatus]] = repeated(
        15, MESSAGE, PodResourceClaimStatus
    )
    host_ips: Final[Repeated[HostIP]] = repeated(16, MESSAGE, HostIP)
    observed_generation: Final[int] = one(17, INT)
    extended_resource_claim_status: Final[PodExtendedResourceClaimStatus] = pointer(
        18, MESSAGE, PodExtendedResourceClaimStatus
    )
    allocated_resources: Final[Mapping[str, Quantity]] = mapping(19, MESSAGE, quantity)
    resources: Final[ResourceRequirements] = pointer(20, MESSAGE, ResourceRequirements)
    node_allocatable_resource_claim_statuses: Final[
        Repeated[NodeAllocatableResourceClaimStatus]
    ] = repeated(21, MESSAGE, NodeAllocatableResourceClaimStatus)
    volume_health: Final[Repeated[PodVolumeHealth]] = repeated(22, MESSAGE, PodVolumeHealth)


@message
class ProjectedVolumeSource(Message):
    """A read-only view of Kubernetes' ProjectedVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.projected
    """

    sources: Final[Repeated[VolumeProjection]] = repeated(1, MESSAGE, VolumeProjection)
    default_mode: Final[int | None] = optional(2, INT)
    default_user: Final[int | None] = optional(3, INT)


@message
class EphemeralVolumeSource(Message):
    """A read-only view of Kubernetes' EphemeralVolumeSource.

    This command describes its fields:

        kubectl explain pod.spec.volumes.ephemeral
    """

    volume_claim_template: Final[PersistentVolumeClaimTemplate] = pointer(
        1, MESSAGE, PersistentVolumeClaimTemplate
    )


@message
class PodAffinity(Message):
    """A read-only view of Kubernetes' PodAffinity.

    This command describes its fields:

        kubectl explain pod.spec.affinity.podAffinity
    """

    required_during_scheduling_ignored_during_execution: Final[Repeated[PodAffinityTerm]] = (
        repeated(1, MESSAGE, PodAffinityTerm)
    )
    preferred_during_scheduling_ignored_during_execution: Final[
        Repeated[WeightedPodAffinityTerm]
    ] = repeated(2, MESSAGE, WeightedPodAffinityTerm)


@message
class PodAntiAffinity(Message):
    """A read-only view of Kubernetes' PodAntiAffinity.

    This command describes its fields:

        kubectl explain pod.spec.affinity.podAntiAffinity
    """

    required_during_scheduling_ignored_during_execution: Final[Repeated[PodAffinityTerm]] = (
        repeated(1, MESSAGE, PodAffinityTerm)
    )
    preferred_during_scheduling_ignored_during_execution: Final[
        Repeated[WeightedPodAffinityTerm]
    ] = repeated(2, MESSAGE, WeightedPodAffinityTerm)


@message
class Volume(Message):
    """A read-only view of Kubernetes' Volume.

    This command describes its fields:

        kubectl explain pod.spec.volumes
    """

    name: Final[str] = one(1, STRING)
    host_path: Final[HostPathVolumeSource] = pointer((2, 1), MESSAGE, HostPathVolumeSource)
    empty_dir: Final[EmptyDirVolumeSource] = pointer((2, 2), MESSAGE, EmptyDirVolumeSource)
    gce_persistent_disk: Final[GCEPersistentDiskVolumeSource] = pointer(
        (2, 3), MESSAGE, GCEPersistentDiskVolumeSource
    )
    aws_elastic_block_store: Final[AWSElasticBlockStoreVolumeSource] = pointer(
        (2, 4), MESSAGE, AWSElasticBlockStoreVolumeSource
    )
    git_repo: Final[GitRepoVolumeSource] = pointer((2, 5), MESSAGE, GitRepoVolumeSource)
    secret: Final[SecretVolumeSource] = pointer((2, 6), MESSAGE, SecretVolumeSource)
    nfs: Final[NFSVolumeSource] = pointer((2, 7), MESSAGE, NFSVolumeSource)
    iscsi: Final[ISCSIVolumeSource] = pointer((2, 8), MESSAGE, ISCSIVolumeSource)
    glusterfs: Final[GlusterfsVolumeSource] = pointer((2, 9), MESSAGE, GlusterfsVolumeSource)
    persistent_volume_claim: Final[PersistentVolumeClaimVolumeSource] = pointer(
        (2, 10), MESSAGE, PersistentVolumeClaimVolumeSource
    )
    rbd: Final[RBDVolumeSource] = pointer((2, 11), MESSAGE, RBDVolumeSource)
    flex_volume: Final[FlexVolumeSource] = pointer((2, 12), MESSAGE, FlexVolumeSource)
    cinder: Final[CinderVolumeSource] = pointer((2, 13), MESSAGE, CinderVolumeSource)
    cephfs: Final[CephFSVolumeSource] = pointer((2, 14), MESSAGE, CephFSVolumeSource)
    flocker: Final[FlockerVolumeSource] = pointer((2, 15), MESSAGE, FlockerVolumeSource)
    downward_api: Final[DownwardAPIVolumeSource] = pointer(
        (2, 16), MESSAGE, DownwardAPIVolumeSource
    )
    fc: Final[FCVolumeSource] = pointer((2, 17), MESSAGE, FCVolumeSource)
    azure_file: Final[AzureFileVolumeSource] = pointer((2, 18), MESSAGE, AzureFileVolumeSource)
    config_map: Final[ConfigMapVolumeSource] = pointer((2, 19), MESSAGE, ConfigMapVolumeSource)
    vsphere_volume: Final[VsphereVirtualDiskVolumeSource] = pointer(
        (2, 20), MESSAGE, VsphereVirtualDiskVolumeSource
    )
    quobyte: Final[QuobyteVolumeSource] = pointer((2, 21), MESSAGE, QuobyteVolumeSource)
    azure_disk: Final[AzureDiskVolumeSource] = pointer((2, 22), MESSAGE, AzureDiskVolumeSource)
    photon_persistent_disk: Final[PhotonPersistentDiskVolumeSource] = pointer(
        (2, 23), MESSAGE, PhotonPersistentDiskVolumeSource
    )
    portworx_volume: Final[PortworxVolumeSource] = pointer((2, 24), MESSAGE, PortworxVolumeSource)
    scale_io: Final[ScaleIOVolumeSource] = pointer((2, 25), MESSAGE, ScaleIOVolumeSource)
    projected: Final[ProjectedVolumeSource] = pointer((2, 26), MESSAGE, ProjectedVolumeSource)
    storageos: Final[StorageOSVolumeSource] = pointer((2, 27), MESSAGE, StorageOSVolumeSource)
    csi: Final[CSIVolumeSource] = pointer((2, 28), MESSAGE, CSIVolumeSource)
    ephemeral: Final[EphemeralVolumeSource] = pointer((2, 29), MESSAGE, EphemeralVolumeSource)
    image: Final[ImageVolumeSource] = pointer((2, 30), MESSAGE, ImageVolumeSource)


@message
class Affinity(Message):
    """A read-only view of Kubernetes' Affinity.

    This command describes its fields:

        kubectl explain pod.spec.affinity
    """

    node_affinity: Final[NodeAffinity] = pointer(1, MESSAGE, NodeAffinity)
    pod_affinity: Final[PodAffinity] = pointer(2, MESSAGE, PodAffinity)
    pod_anti_affinity: Final[PodAntiAffinity] = pointer(3, MESSAGE, PodAntiAffinity)


@message
class PodSpec(Message):
    """A read-only view of Kubernetes' PodSpec.

    This command describes its fields:

        kubectl explain pod.spec
    """

    volumes: Final[Repeated[Volume]] = repeated(1, MESSAGE, Volume)
    containers: Final[Repeated[Container]] = repeated(2, MESSAGE, Container)
    restart_policy: Final[str] = one(3, STRING)
    termination_grace_period_seconds: Final[int | None] = optional(4, INT)
    active_deadline_seconds: Final[int | None] = optional(5, INT)
    dns_policy: Final[str] = one(6, STRING)
    node_selector: Final[Mapping[str, str]] = mapping(7, STRING)
    service_account_name: Final[str] = one(8, STRING)
    service_account: Final[str] = one(9, STRING)
    node_name: Final[str] = one(10, STRING)
    host_network: Final[bool] = one(11, BOOL)
    host_pid: Final[bool] = one(12, BOOL)
    host_ipc: Final[bool] = one(13, BOOL)
    security_context: Final[PodSecurityContext] = pointer(14, MESSAGE, PodSecurityContext)
    image_pull_secrets: Final[Repeated[LocalObjectReference]] = repeated(
        15, MESSAGE, LocalObjectReference
    )
    hostname: Final[str] = one(16, STRING)
    subdomain: Final[str] = one(17, STRING)
    affinity: Final[Affinity] = pointer(18, MESSAGE, Affinity)
    scheduler_name: Final[str] = one(19, STRING)
    init_containers: Final[Repeated[Container]] = repeated(20, MESSAGE, Container)
    automount_service_account_token: Final[bool | None] = optional(21, BOOL)
    tolerations: Final[Repeated[Toleration]] = repeated(22, MESSAGE, Toleration)
    host_aliases: Final[Repeated[HostAlias]] = repeated(23, MESSAGE, HostAlias)
    priority_class_name: Final[str] = one(24, STRING)
    priority: Final[int | None] = optional(25, INT)
    dns_config: Final[PodDNSConfig] = pointer(26, MESSAGE, PodDNSConfig)
    share_process_namespace: Final[bool | None] = optional(27, BOOL)
    readiness_gates: Final[Repeated[PodReadinessGate]] = repeated(28, MESSAGE, PodReadinessGate)
    runtime_class_name: Final[str | None] = optional(29, STRING)
    enable_service_links: Final[bool | None] = optional(30, BOOL)
    preemption_policy: Final[str | None] = optional(31, STRING)
    overhead: Final[Mapping[str, Quantity]] = mapping(32, MESSAGE, quantity)
    topology_spread_constraints: Final[Repeated[TopologySpreadConstraint]] = repeated(
        33, MESSAGE, TopologySpreadConstraint
    )
    ephemeral_containers: Final[Repeated[EphemeralContainer]] = repeated(
        34, MESSAGE, EphemeralContainer
    )
    set_hostname_as_fqdn: Final[bool | None] = optional(35, BOOL)
    os: Final[PodOS] = pointer(36, MESSAGE, PodOS)
    host_users: Final[bool | None] = optional(37, BOOL)
    scheduling_gates: Final[Repeated[PodSchedulingGate]] = repeated(38, MESSAGE, PodSchedulingGate)
    resource_claims: Final[Repeated[PodResourceClaim]] = repeated(39, MESSAGE, PodResourceClaim)
    resources: Final[ResourceRequirements] = pointer(40, MESSAGE, ResourceRequirements)
    hostname_override: Final[str | None] = optional(41, STRING)
    scheduling_group: Final[PodSchedulingGroup] = pointer(43, MESSAGE, PodSchedulingGroup)
    eviction_responders: Final[Repeated[EvictionResponder]] = repeated(
        44, MESSAGE, EvictionResponder
    )


@message
class Pod(Message):
    """A read-only view of Kubernetes' Pod.

    This command describes its fields:

        kubectl explain pod
    """

    metadata: Final[ObjectMeta] = one(1, MESSAGE, ObjectMeta)
    spec: Final[PodSpec] = one(2, MESSAGE, PodSpec)
    status: Final[PodStatus] = one(3, MESSAGE, PodStatus)
