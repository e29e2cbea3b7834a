AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: tablefeed keeps Postgres tables fed from batch APIs, SFTP servers and files dropped in S3.

# `make template` writes the parts between "begin" and "end" comments from pipelines/*.yaml.

Metadata:
  cfn-lint:
    config:
      ignore_checks:
        - W1033 # it tries the empty defaults as subnet and group ids, which the Rules below forbid

Parameters:
  AlarmEmail:
    Type: String
    Default: ""
    Description: Where alarms go. AWS sends this address a link to confirm.
  Schedules:
    Type: String
    Default: enabled
    AllowedValues: [enabled, disabled]
    Description: Switches every schedule, and every expect_every alarm.
  # begin parameters
  AlbumsApiUrl:
    Type: String
    Default: ""
    Description: The value of ALBUMS_API_URL. While it is empty, there is no schedule for albums.
  BatchApiUrl:
    Type: String
    Default: ""
    Description: The value of BATCH_API_URL. While it is empty, there is no schedule for courses.
  CoursesBase64Url:
    Type: String
    Default: ""
    Description: The value of COURSES_BASE64_URL. While it is empty, there is no schedule for courses_base64.
  MembersHost:
    Type: String
    Default: ""
    Description: The value of MEMBERS_HOST. While it is empty, there is no schedule for members.
  MembersHostKey:
    Type: String
    Default: ""
    Description: The value of MEMBERS_HOST_KEY. While it is empty, there is no schedule for members.
  MembersPort:
    Type: String
    Default: ""
    Description: The value of MEMBERS_PORT. While it is empty, there is no schedule for members.
  MembersUser:
    Type: String
    Default: ""
    Description: The value of MEMBERS_USER. While it is empty, there is no schedule for members.
  PoliciesUrl:
    Type: String
    Default: ""
    Description: The value of POLICIES_URL. While it is empty, there is no schedule for policies.
  PolicyHoldersUrl:
    Type: String
    Default: ""
    Description: The value of POLICY_HOLDERS_URL. While it is empty, there is no schedule for policies.
  # end parameters
  RetentionDays:
    Type: Number
    Default: 90
    MinValue: 15
    Description: How long raw batches, dropped files, rejects and receipts are kept.
  LoadMemory:
    Type: Number
    Default: 3008
    MinValue: 1024
    MaxValue: 10240
    Description: In MB. Each 1,769 MB brings one core.
  DatabaseClass:
    Type: String
    Default: db.t4g.small
    Description: IAM login needs more memory than a micro instance has to spare.
  DatabaseProtection:
    Type: String
    Default: basic
    AllowedValues: [basic, high]
    Description: high adds a standby in a second zone, and deletion protection.
  OwnDatabaseHost:
    Type: String
    Default: ""
    Description: Your own Postgres. Leave this and the other Own parameters empty to create a VPC and a database.
  OwnDatabasePort:
    Type: Number
    Default: 5432
  OwnDatabaseName:
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9_-]*"
  OwnDatabaseUser:
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9_-]*"
  OwnDatabaseResourceId:
    Type: String
    Default: ""
    Description: To log in by IAM, the db-... or cluster-... resource id.
  OwnDatabaseSecretArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:.+)?"
    Description: To log in by password, the full ARN of the secret that holds it.
  OwnSubnetIds:
    Type: String
    Default: ""
    Description: For load, comma-separated. They must reach your database and S3.
  OwnSecurityGroupIds:
    Type: String
    Default: ""
    Description: For load, comma-separated.
  ExtractSubnetIds:
    Type: String
    Default: ""
    Description: Subnets behind your NAT gateway, comma-separated, for sources that admit fixed addresses only.
  ExtractSecurityGroupIds:
    Type: String
    Default: ""
    Description: For extract, comma-separated.

Rules:
  OwnDatabaseIsComplete:
    RuleCondition: !Not [!Equals [!Ref OwnDatabaseHost, ""]]
    Assertions:
      - AssertDescription: OwnDatabaseHost needs OwnDatabaseName, OwnDatabaseUser, OwnSubnetIds and OwnSecurityGroupIds.
        Assert: !And
          - !Not [!Equals [!Ref OwnDatabaseName, ""]]
          - !Not [!Equals [!Ref OwnDatabaseUser, ""]]
          - !Not [!Equals [!Ref OwnSubnetIds, ""]]
          - !Not [!Equals [!Ref OwnSecurityGroupIds, ""]]
      - AssertDescription: OwnDatabaseHost needs OwnDatabaseResourceId or OwnDatabaseSecretArn.
        Assert: !Or
          - !Not [!Equals [!Ref OwnDatabaseResourceId, ""]]
          - !Not [!Equals [!Ref OwnDatabaseSecretArn, ""]]
  NewDatabaseTakesNoOwnSettings:
    RuleCondition: !Equals [!Ref OwnDatabaseHost, ""]
    Assertions:
      - AssertDescription: OwnSubnetIds and OwnDatabaseSecretArn need OwnDatabaseHost.
        Assert: !And [!Equals [!Ref OwnSubnetIds, ""], !Equals [!Ref OwnDatabaseSecretArn, ""]]
  ExtractSubnetsHaveGroups:
    RuleCondition: !Not [!Equals [!Ref ExtractSubnetIds, ""]]
    Assertions:
      - AssertDescription: ExtractSubnetIds needs ExtractSecurityGroupIds.
        Assert: !Not [!Equals [!Ref ExtractSecurityGroupIds, ""]]

Conditions:
  NewDatabase: !Equals [!Ref OwnDatabaseHost, ""]
  HighProtection: !Equals [!Ref DatabaseProtection, high]
  LoginByPassword: !Not [!Equals [!Ref OwnDatabaseSecretArn, ""]]
  ExtractInVpc: !Not [!Equals [!Ref ExtractSubnetIds, ""]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  # begin conditions
  AlbumsApiUrlIsGiven: !Not [!Equals [!Ref AlbumsApiUrl, ""]]
  BatchApiUrlIsGiven: !Not [!Equals [!Ref BatchApiUrl, ""]]
  CoursesBase64UrlIsGiven: !Not [!Equals [!Ref CoursesBase64Url, ""]]
  MembersHostIsGiven: !Not [!Equals [!Ref MembersHost, ""]]
  MembersHostKeyIsGiven: !Not [!Equals [!Ref MembersHostKey, ""]]
  MembersPortIsGiven: !Not [!Equals [!Ref MembersPort, ""]]
  MembersUserIsGiven: !Not [!Equals [!Ref MembersUser, ""]]
  PoliciesUrlIsGiven: !Not [!Equals [!Ref PoliciesUrl, ""]]
  PolicyHoldersUrlIsGiven: !Not [!Equals [!Ref PolicyHoldersUrl, ""]]
  AlbumsIsOn: !And [!Equals [!Ref Schedules, enabled], !Condition AlbumsApiUrlIsGiven]
  CoursesIsOn: !And [!Equals [!Ref Schedules, enabled], !Condition BatchApiUrlIsGiven]
  CoursesBase64IsOn: !And [!Equals [!Ref Schedules, enabled], !Condition CoursesBase64UrlIsGiven]
  MembersIsOn: !And [!Equals [!Ref Schedules, enabled], !Condition MembersHostIsGiven, !Condition MembersHostKeyIsGiven, !Condition MembersPortIsGiven, !Condition MembersUserIsGiven]
  PoliciesIsOn: !And [!Equals [!Ref Schedules, enabled], !Condition PoliciesUrlIsGiven, !Condition PolicyHoldersUrlIsGiven]
  # end conditions

Globals:
  Function:
    Runtime: python3.13
    Architectures: [x86_64] # pgpq has no Linux arm64 wheel
    Handler: app.handler
    Timeout: 900
    Layers: [!Ref CoreLayer]
    Environment:
      Variables:
        POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
        # Unset on AWS. sam local invoke passes on only the variables that the template names.
        AWS_ENDPOINT_URL: !Ref AWS::NoValue

Resources:
  # ---- Functions. The root Makefile builds each, because they share pipelines/ and one set of pins.

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: x86_64, ContextPath: ., WorkingDirectory: .}
    Properties:
      LayerName: !Sub ${AWS::StackName}-core
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [x86_64]

  ExtractFunction:
    # checkov:skip=CKV_AWS_115:Reserved concurrency fails the deploy in a new account; the lease limits runs.
    # checkov:skip=CKV_AWS_116:Failed events go to the OnFailure destination, which also keeps the error.
    # checkov:skip=CKV_AWS_173:The environment holds no secret.
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: ., WorkingDirectory: .}
    Properties:
      Description: Fetches a pipeline's sources and lands them in the bucket as a batch.
      CodeUri: functions/extract
      Role: !GetAtt ExtractRole.Arn
      MemorySize: 1769
      EphemeralStorage: {Size: 10240}
      LoggingConfig: {LogGroup: !Ref ExtractLogs}
      VpcConfig: !If
        - ExtractInVpc
        - SubnetIds: !Split [",", !Ref ExtractSubnetIds]
          SecurityGroupIds: !Split [",", !Ref ExtractSecurityGroupIds]
        - !Ref AWS::NoValue
      EventInvokeConfig:
        MaximumRetryAttempts: 2
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt FailedTriggerQueue.Arn}
      Environment:
        Variables:
          TABLEFEED_BUCKET: !Ref Bucket
          # begin extract environment
          "ALBUMS_API_URL": !If [AlbumsApiUrlIsGiven, !Ref AlbumsApiUrl, !Ref AWS::NoValue]
          "BATCH_API_URL": !If [BatchApiUrlIsGiven, !Ref BatchApiUrl, !Ref AWS::NoValue]
          "COURSES_BASE64_URL": !If [CoursesBase64UrlIsGiven, !Ref CoursesBase64Url, !Ref AWS::NoValue]
          "MEMBERS_HOST": !If [MembersHostIsGiven, !Ref MembersHost, !Ref AWS::NoValue]
          "MEMBERS_HOST_KEY": !If [MembersHostKeyIsGiven, !Ref MembersHostKey, !Ref AWS::NoValue]
          "MEMBERS_PORT": !If [MembersPortIsGiven, !Ref MembersPort, !Ref AWS::NoValue]
          "MEMBERS_USER": !If [MembersUserIsGiven, !Ref MembersUser, !Ref AWS::NoValue]
          "POLICIES_URL": !If [PoliciesUrlIsGiven, !Ref PoliciesUrl, !Ref AWS::NoValue]
          "POLICY_HOLDERS_URL": !If [PolicyHoldersUrlIsGiven, !Ref PolicyHoldersUrl, !Ref AWS::NoValue]
          # end extract environment

  # The roles are written out because SAM's own would reach every queue in the account.
  ExtractRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns:
        - !If
          - ExtractInVpc
          - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole
          - !Ref AWS::NoValue
      Policies:
        - PolicyName: extract
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: [logs:CreateLogStream, logs:PutLogEvents], Resource: !GetAtt ExtractLogs.Arn}
              - {Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt FailedTriggerQueue.Arn}
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:AbortMultipartUpload]
                Resource:
                  - !Sub ${Bucket.Arn}/raw/*
                  - !Sub ${Bucket.Arn}/batches/*
                  - !Sub ${Bucket.Arn}/leases/*
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
                Condition: {StringLike: {s3:prefix: batches/*}}
              # begin secrets
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:members-password-??????
              # end secrets

  LoadFunction:
    # checkov:skip=CKV_AWS_115:Reserved concurrency fails the deploy in a new account; MaximumConcurrency limits runs.
    # checkov:skip=CKV_AWS_116:Its queue has the dead-letter queue.
    # checkov:skip=CKV_AWS_173:The environment holds no secret.
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: ., WorkingDirectory: .}
    Properties:
      Description: Loads a batch from the bucket into Postgres.
      CodeUri: functions/load
      Role: !GetAtt LoadRole.Arn
      MemorySize: !Ref LoadMemory
      EphemeralStorage: {Size: 10240}
      LoggingConfig: {LogGroup: !Ref LoadLogs}
      VpcConfig:
        SubnetIds: !If [NewDatabase, [!Ref SubnetA, !Ref SubnetB], !Split [",", !Ref OwnSubnetIds]]
        SecurityGroupIds: !If [NewDatabase, [!Ref ClientSecurityGroup], !Split [",", !Ref OwnSecurityGroupIds]]
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt LoadQueue.Arn
            BatchSize: 1
            ScalingConfig: {MaximumConcurrency: 4}
            FunctionResponseTypes: [ReportBatchItemFailures]
      Environment:
        Variables:
          TABLEFEED_DATABASE_URL: !Sub
            - postgresql://${Address}?sslmode=verify-full&sslrootcert=/opt/database-ca.pem
            - Address: !If
                - NewDatabase
                - !Sub tablefeed_loader@${Database.Endpoint.Address}:5432/tablefeed
                - !Sub ${OwnDatabaseUser}@${OwnDatabaseHost}:${OwnDatabasePort}/${OwnDatabaseName}
          TABLEFEED_DATABASE_LOGIN: !If [LoginByPassword, !Ref OwnDatabaseSecretArn, iam]
          # begin load environment
          # end load environment

  LoadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole # and logs
      Policies:
        - PolicyName: load
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt LoadQueue.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:GetObjectVersion]
                Resource:
                  - !Sub ${Bucket.Arn}/inbox/*
                  - !Sub ${Bucket.Arn}/batches/*
                  - !Sub ${Bucket.Arn}/requests/*
                  - !Sub ${Bucket.Arn}/raw/*
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:AbortMultipartUpload]
                Resource:
                  - !Sub ${Bucket.Arn}/receipts/*
                  - !Sub ${Bucket.Arn}/rejects/*
                  - !Sub ${Bucket.Arn}/held/*
                  - !Sub ${Bucket.Arn}/outputs/*
              # Without these, S3 answers 403 for a missing object, and an expired batch looks like a bad policy.
              - Effect: Allow
                Action: [s3:ListBucket, s3:ListBucketVersions]
                Resource: !GetAtt Bucket.Arn
              - !If
                - LoginByPassword
                - Effect: Allow
                  Action: secretsmanager:GetSecretValue
                  Resource: !Ref OwnDatabaseSecretArn
                - Effect: Allow
                  Action: rds-db:connect
                  Resource: !Sub
                    - arn:${AWS::Partition}:rds-db:${AWS::Region}:${AWS::AccountId}:dbuser:${User}
                    - User: !If
                        - NewDatabase
                        - !Sub ${Database.DbiResourceId}/tablefeed_loader
                        - !Sub ${OwnDatabaseResourceId}/${OwnDatabaseUser}

  SetupFunction:
    # checkov:skip=CKV_AWS_115:Only CloudFormation calls it, once a deploy.
    # checkov:skip=CKV_AWS_116:A failure fails the deploy.
    # checkov:skip=CKV_AWS_173:The environment holds no secret.
    Type: AWS::Serverless::Function
    Condition: NewDatabase
    Metadata: {BuildMethod: makefile, ContextPath: ., WorkingDirectory: .}
    Properties:
      Description: Creates the database's roles, so that load never logs in as the master user.
      CodeUri: functions/setup
      MemorySize: 512
      Timeout: 180
      LoggingConfig: {LogGroup: !Ref SetupLogs}
      VpcConfig:
        SubnetIds: [!Ref SubnetA, !Ref SubnetB]
        SecurityGroupIds: [!Ref ClientSecurityGroup]
      Environment:
        Variables:
          TABLEFEED_DATABASE_URL: !Sub postgresql://tablefeed_admin@${Database.Endpoint.Address}:5432/tablefeed?sslmode=verify-full&sslrootcert=/opt/database-ca.pem
          TABLEFEED_DATABASE_LOGIN: iam
      Policies:
        - Statement:
            - Effect: Allow
              Action: rds-db:connect
              Resource: !Sub arn:${AWS::Partition}:rds-db:${AWS::Region}:${AWS::AccountId}:dbuser:${Database.DbiResourceId}/tablefeed_admin

  DatabaseRoles:
    Type: Custom::DatabaseRoles
    Condition: NewDatabase
    # The function answers CloudFormation through S3, also while the stack is being deleted.
    DependsOn: [S3Endpoint, SubnetARoutes, SubnetBRoutes, ClientsToDatabase]
    Properties:
      ServiceToken: !GetAtt SetupFunction.Arn
      ServiceTimeout: 900
      Database: !GetAtt Database.DbiResourceId # a replaced database needs its roles again

  ExtractLogs:
    # checkov:skip=CKV_AWS_158:CloudWatch encrypts logs with its own key, and they hold no secret.
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: 90}

  LoadLogs:
    # checkov:skip=CKV_AWS_158:CloudWatch encrypts logs with its own key, and they hold no secret.
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: 90}

  SetupLogs:
    # checkov:skip=CKV_AWS_158:CloudWatch encrypts logs with its own key, and they hold no secret.
    Type: AWS::Logs::LogGroup
    Condition: NewDatabase
    Properties: {RetentionInDays: 90}

  # ---- The bucket and the queues

  Bucket:
    # checkov:skip=CKV_AWS_18:Access logs need a second bucket; CloudTrail data events can audit this one.
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    DependsOn: LoadQueuePolicy
    Properties:
      # Spelled out again in LoadQueuePolicy: a reference from there would be a cycle.
      BucketName: !Sub ${AWS::StackName}-${AWS::AccountId}-${AWS::Region}
      VersioningConfiguration: {Status: Enabled}
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      NotificationConfiguration:
        QueueConfigurations:
          - Event: s3:ObjectCreated:*
            Queue: !GetAtt LoadQueue.Arn
            Filter: {S3Key: {Rules: [{Name: prefix, Value: inbox/}]}}
          - Event: s3:ObjectCreated:*
            Queue: !GetAtt LoadQueue.Arn
            Filter: {S3Key: {Rules: [{Name: prefix, Value: batches/}]}}
          - Event: s3:ObjectCreated:*
            Queue: !GetAtt LoadQueue.Arn
            Filter: {S3Key: {Rules: [{Name: prefix, Value: requests/}]}}
      LifecycleConfiguration:
        # batches/ never expires, because the newest manifest holds a pipeline's cursors. Nor does outputs/.
        Rules:
          - {Status: Enabled, Prefix: raw/, ExpirationInDays: !Ref RetentionDays, NoncurrentVersionExpiration: {NoncurrentDays: 1}}
          - {Status: Enabled, Prefix: rejects/, ExpirationInDays: !Ref RetentionDays, NoncurrentVersionExpiration: {NoncurrentDays: 1}}
          - {Status: Enabled, Prefix: receipts/, ExpirationInDays: !Ref RetentionDays, NoncurrentVersionExpiration: {NoncurrentDays: 1}}
          - {Status: Enabled, Prefix: requests/, ExpirationInDays: 15, NoncurrentVersionExpiration: {NoncurrentDays: 1}}
          - {Status: Enabled, Prefix: held/, ExpirationInDays: 15, NoncurrentVersionExpiration: {NoncurrentDays: 1}}
          - {Status: Enabled, Prefix: leases/, NoncurrentVersionExpiration: {NoncurrentDays: 1}}
          - {Status: Enabled, Prefix: outputs/, NoncurrentVersionExpiration: {NoncurrentDays: !Ref RetentionDays}}
          # An overwritten file in the inbox is still a batch that someone may reload.
          - {Status: Enabled, Prefix: inbox/, ExpirationInDays: !Ref RetentionDays, NoncurrentVersionExpiration: {NoncurrentDays: !Ref RetentionDays}}
          - {Status: Enabled, AbortIncompleteMultipartUpload: {DaysAfterInitiation: 7}}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  LoadQueue:
    # checkov:skip=CKV_AWS_27:SQS encrypts it with its own key, which S3 can send to without a key policy.
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 604800
      # Just over the function's timeout, because it is also the wait before each retry.
      VisibilityTimeout: 960
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 8}

  LoadQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref LoadQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: s3.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt LoadQueue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn: !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-${AWS::AccountId}-${AWS::Region}
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId

  DeadLetterQueue:
    # checkov:skip=CKV_AWS_27:SQS encrypts it with its own key.
    Type: AWS::SQS::Queue
    Properties: {SqsManagedSseEnabled: true, MessageRetentionPeriod: 1209600}

  FailedTriggerQueue:
    # checkov:skip=CKV_AWS_27:SQS encrypts it with its own key.
    Type: AWS::SQS::Queue
    Properties: {SqsManagedSseEnabled: true, MessageRetentionPeriod: 1209600}

  # ---- The database, and the network that it needs in order to outlive the stack

  Database:
    # checkov:skip=CKV_AWS_157:A standby doubles the price; DatabaseProtection=high adds one.
    # checkov:skip=CKV_AWS_118:Enhanced monitoring is billed by volume, and CloudWatch's basic metrics remain.
    Type: AWS::RDS::DBInstance
    Condition: NewDatabase
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Engine: postgres
      EngineVersion: "18"
      DBInstanceClass: !Ref DatabaseClass
      DBName: tablefeed
      MasterUsername: tablefeed_admin
      MasterUserAuthenticationType: iam-db-auth
      EnableIAMDatabaseAuthentication: true
      DBParameterGroupName: !Ref DatabaseSettings
      DBSubnetGroupName: !Ref DatabaseSubnets
      VPCSecurityGroups: [!Ref DatabaseSecurityGroup]
      PubliclyAccessible: false
      StorageEncrypted: true
      StorageType: gp3
      AllocatedStorage: "20"
      MaxAllocatedStorage: 500
      BackupRetentionPeriod: 7
      CopyTagsToSnapshot: true
      DeleteAutomatedBackups: false
      AutoMinorVersionUpgrade: true
      MultiAZ: !If [HighProtection, true, false]
      DeletionProtection: !If [HighProtection, true, false]

  DatabaseSettings:
    Type: AWS::RDS::DBParameterGroup
    Condition: NewDatabase
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Refuses connections without TLS.
      Family: postgres18
      Parameters: {rds.force_ssl: "1"}

  DatabaseSubnets:
    Type: AWS::RDS::DBSubnetGroup
    Condition: NewDatabase
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      DBSubnetGroupDescription: Isolated subnets.
      SubnetIds: [!Ref SubnetA, !Ref SubnetB]

  Vpc:
    Type: AWS::EC2::VPC
    Condition: NewDatabase
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      CidrBlock: 10.173.0.0/20
      EnableDnsSupport: true
      EnableDnsHostnames: true
      Tags: [{Key: Name, Value: !Ref AWS::StackName}]

  SubnetA:
    Type: AWS::EC2::Subnet
    Condition: NewDatabase
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.173.0.0/24
      AvailabilityZone: !Select [0, !GetAZs ""]

  SubnetB:
    Type: AWS::EC2::Subnet
    Condition: NewDatabase
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.173.1.0/24
      AvailabilityZone: !Select [1, !GetAZs ""]

  Routes:
    Type: AWS::EC2::RouteTable
    Condition: NewDatabase
    Properties: {VpcId: !Ref Vpc}

  SubnetARoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: NewDatabase
    Properties: {SubnetId: !Ref SubnetA, RouteTableId: !Ref Routes}

  SubnetBRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: NewDatabase
    Properties: {SubnetId: !Ref SubnetB, RouteTableId: !Ref Routes}

  S3Endpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: NewDatabase
    Properties:
      VpcId: !Ref Vpc
      VpcEndpointType: Gateway
      ServiceName: !Sub com.amazonaws.${AWS::Region}.s3
      RouteTableIds: [!Ref Routes]

  ClientSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Condition: NewDatabase
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      GroupDescription: Members may connect to the tablefeed database.
      VpcId: !Ref Vpc
      SecurityGroupEgress:
        - {IpProtocol: tcp, FromPort: 443, ToPort: 443, CidrIp: 0.0.0.0/0, Description: S3. The subnets have no other route out.}

  DatabaseSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Condition: NewDatabase
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      GroupDescription: The tablefeed database.
      VpcId: !Ref Vpc
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 5432, ToPort: 5432, SourceSecurityGroupId: !Ref ClientSecurityGroup, Description: Clients.}

  ClientsToDatabase:
    Type: AWS::EC2::SecurityGroupEgress
    Condition: NewDatabase
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      GroupId: !Ref ClientSecurityGroup
      DestinationSecurityGroupId: !Ref DatabaseSecurityGroup
      IpProtocol: tcp
      FromPort: 5432
      ToPort: 5432
      Description: The database.

  # ---- Alarms and the dashboard

  AlarmTopic:
    # checkov:skip=CKV_AWS_26:Alarms cannot publish under the AWS-managed key, and they carry no data.
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  FailedRunAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A batch failed to load, and no table changed. `tablefeed status` says which and why.
      Namespace: tablefeed
      MetricName: FailedRuns
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FailedExtractAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A source could not be fetched. See `tablefeed status`, or the queue of failed triggers.
      Metrics:
        - {Id: failures, Expression: "SUM([final, exhausted])"}
        - Id: final
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: tablefeed
              MetricName: FailedExtracts
              Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
        - Id: exhausted # every retry failed or timed out, or Scheduler could not call the function
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/SQS
              MetricName: NumberOfMessagesSent
              Dimensions: [{Name: QueueName, Value: !GetAtt FailedTriggerQueue.QueueName}]
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DeadLetterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Load gave up on an event. Mend the cause in its log, then redrive the dead-letter queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"start": "-P7D", "widgets": [
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Runs", "region": "${AWS::Region}", "metrics": [[
            {"expression": "SEARCH('{tablefeed,pipeline,service} service=\"${AWS::StackName}\" MetricName=\"Runs\"', 'Sum', 3600)"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Rows read", "region": "${AWS::Region}", "metrics": [[
            {"expression": "SEARCH('{tablefeed,pipeline,service} service=\"${AWS::StackName}\" MetricName=\"RowsRead\"', 'Sum', 3600)"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Rows rejected", "region": "${AWS::Region}", "metrics": [[
            {"expression": "SEARCH('{tablefeed,pipeline,service} service=\"${AWS::StackName}\" MetricName=\"RowsRejected\"', 'Sum', 3600)"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Longest load, in seconds", "region": "${AWS::Region}", "metrics": [[
            {"expression": "SEARCH('{tablefeed,pipeline,service} service=\"${AWS::StackName}\" MetricName=\"Duration\"', 'Maximum', 3600)"}]]}}
        ]}

  # ---- Schedules, and an alarm for each expect_every

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: scheduler.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}}
      Policies:
        - PolicyName: start-extract
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt ExtractFunction.Arn}
              - {Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt FailedTriggerQueue.Arn}

  # begin resources
  AlbumsSchedule:
    # checkov:skip=CKV_AWS_297:Its input is only a name and a time.
    Type: AWS::Scheduler::Schedule
    Condition: AlbumsIsOn
    Properties:
      Description: Starts the pipeline albums.
      ScheduleExpression: "rate(1 day)"
      ScheduleExpressionTimezone: UTC
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt ExtractFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        DeadLetterConfig: {Arn: !GetAtt FailedTriggerQueue.Arn}
        Input: '{"pipeline": "albums", "scheduled_time": "<aws.scheduler.scheduled-time>"}'
  CoursesSchedule:
    # checkov:skip=CKV_AWS_297:Its input is only a name and a time.
    Type: AWS::Scheduler::Schedule
    Condition: CoursesIsOn
    Properties:
      Description: Starts the pipeline courses.
      ScheduleExpression: "rate(1 hour)"
      ScheduleExpressionTimezone: UTC
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt ExtractFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        DeadLetterConfig: {Arn: !GetAtt FailedTriggerQueue.Arn}
        Input: '{"pipeline": "courses", "scheduled_time": "<aws.scheduler.scheduled-time>"}'
  CoursesLateAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: CoursesIsOn
    Properties:
      AlarmDescription: The pipeline courses has loaded nothing new within its expect_every. See `tablefeed status`.
      Namespace: tablefeed
      MetricName: Loads
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}, {Name: pipeline, Value: "courses"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 36
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]
  CoursesBase64Schedule:
    # checkov:skip=CKV_AWS_297:Its input is only a name and a time.
    Type: AWS::Scheduler::Schedule
    Condition: CoursesBase64IsOn
    Properties:
      Description: Starts the pipeline courses_base64.
      ScheduleExpression: "rate(1 hour)"
      ScheduleExpressionTimezone: UTC
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt ExtractFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        DeadLetterConfig: {Arn: !GetAtt FailedTriggerQueue.Arn}
        Input: '{"pipeline": "courses_base64", "scheduled_time": "<aws.scheduler.scheduled-time>"}'
  MembersSchedule:
    # checkov:skip=CKV_AWS_297:Its input is only a name and a time.
    Type: AWS::Scheduler::Schedule
    Condition: MembersIsOn
    Properties:
      Description: Starts the pipeline members.
      ScheduleExpression: "rate(15 minutes)"
      ScheduleExpressionTimezone: UTC
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt ExtractFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        DeadLetterConfig: {Arn: !GetAtt FailedTriggerQueue.Arn}
        Input: '{"pipeline": "members", "scheduled_time": "<aws.scheduler.scheduled-time>"}'
  PoliciesSchedule:
    # checkov:skip=CKV_AWS_297:Its input is only a name and a time.
    Type: AWS::Scheduler::Schedule
    Condition: PoliciesIsOn
    Properties:
      Description: Starts the pipeline policies.
      ScheduleExpression: "cron(30 5 * * ? *)"
      ScheduleExpressionTimezone: UTC
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt ExtractFunction.Arn
        RoleArn: !GetAtt SchedulerRole.Arn
        DeadLetterConfig: {Arn: !GetAtt FailedTriggerQueue.Arn}
        Input: '{"pipeline": "policies", "scheduled_time": "<aws.scheduler.scheduled-time>"}'
  # end resources

Outputs:
  BucketName:
    Description: Drop files in inbox/PIPELINE/. File destinations appear in outputs/PIPELINE/.
    Value: !Ref Bucket
  ExtractFunctionName:
    Value: !Ref ExtractFunction
  LoadFunctionName:
    Value: !Ref LoadFunction
  DeadLetterQueueUrl:
    Value: !Ref DeadLetterQueue
  FailedTriggerQueueUrl:
    Value: !Ref FailedTriggerQueue
  AlarmTopicArn:
    Value: !Ref AlarmTopic
  DashboardName:
    Value: !Ref Dashboard
  DatabaseHost:
    Condition: NewDatabase
    Value: !GetAtt Database.Endpoint.Address
  VpcId:
    Condition: NewDatabase
    Value: !Ref Vpc
  SubnetIds:
    Condition: NewDatabase
    Value: !Sub ${SubnetA},${SubnetB}
  RouteTableId:
    Condition: NewDatabase
    Value: !Ref Routes
  DatabaseSecurityGroupId:
    Condition: NewDatabase
    Value: !Ref DatabaseSecurityGroup
  ClientSecurityGroupId:
    Condition: NewDatabase
    Description: Give this group to anything in the VPC that should reach the database.
    Value: !Ref ClientSecurityGroup
  ReadOnlyRole:
    Condition: NewDatabase
    Description: The Postgres role that may read every table that tablefeed creates.
    Value: tablefeed_reader
